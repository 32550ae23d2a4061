// The least that a pool can cost if its free waits: no zeros, stacks, limits or locks.
#pragma once

#include "check.cuh"

#include <unordered_map>
#include <vector>

class FloorPool
{
  public:
    void *allocate(size_t bytes)
    {
        int order = bytes <= 512 ? 9 : 64 - __builtin_clzll(bytes - 1);
        void *block;
        if (idle[order].empty()) {
            CHECK(cudaMalloc(&block, size_t(1) << order));
            orders[block] = order;
            return block;
        }
        block = idle[order].back();
        idle[order].pop_back();
        return block;
    }

    void release(void *block)
    {
        idle[orders.at(block)].push_back(block);
        CHECK(cudaDeviceSynchronize());
    }

  private:
    std::vector<void *> idle[64]; // by the logarithm of their size
    std::unordered_map<void *, int> orders;
};
