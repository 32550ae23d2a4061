#pragma once

extern const char inspect_ptx[];
