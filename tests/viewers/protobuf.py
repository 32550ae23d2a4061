"""Just enough of the wire format of protocol buffers: whole numbers and byte strings."""

from collections import defaultdict


def decode(message):
    """A message's values, in lists by field. Raises EOFError if it is cut short."""
    fields, rest = defaultdict(list), iter(message)

    def take():
        if (byte := next(rest, None)) is None:
            raise EOFError
        return byte

    def varint(byte):
        return byte if byte < 128 else byte - 128 + 128 * varint(take())

    for byte in rest:
        key, value = varint(byte), varint(take())
        fields[key >> 3].append(bytes(take() for _ in range(value)) if key & 7 else value)
    return fields


def encode(field, value):
    def varint(number):
        return (
            bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)
        )

    if isinstance(value, int):
        return varint(field << 3) + varint(value)
    return varint(field << 3 | 2) + varint(len(value)) + value
