// Thrust allocates out of sight: once for each vector, and again inside each algorithm.
#include <cstdio>
#include <thrust/device_malloc.h>
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

constexpr int rounds = 50;

static int median_of_countdown(int count)
{
    thrust::device_vector<int> values(count);
    thrust::sequence(values.begin(), values.end(), count - 1, -1);
    thrust::sort(values.begin(), values.end());
    return values[count / 2];
}

int main()
{
    auto medians = thrust::device_malloc<int>(rounds); // never freed
    int wrong = 0;
    for (int round = 0; round < rounds; round++) {
        int count = 500000 + 1000 * round;
        medians[round] = median_of_countdown(count);
        wrong += medians[round] != count / 2;
    }
    printf("%d sorts: the last median is %d, %d wrong\n", rounds, int(medians[rounds - 1]), wrong);
    return wrong != 0;
}
