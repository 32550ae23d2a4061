import threading

this_thread = threading.local()


def get_memory_hooks():
    try:
        return this_thread.hooks
    except AttributeError:
        this_thread.hooks = {}
        return this_thread.hooks


class MemoryHook:
    name = "MemoryHook"

    def __enter__(self):
        get_memory_hooks()[self.name] = self
        return self

    def __exit__(self, *_):
        del get_memory_hooks()[self.name]

    def malloc_postprocess(self, **facts):
        """Keyword Args:
        device_id(int): the GPU
        size(int): as asked for
        mem_size(int): rounded up
        mem_ptr(int): the address
        pmem_id(int): the id of the PooledMemory
        """

    def free_preprocess(self, **facts):
        """Keyword Args:
        device_id(int): the GPU
        mem_size(int): rounded up
        mem_ptr(int): the address
        pmem_id(int): the id of the PooledMemory
        """
