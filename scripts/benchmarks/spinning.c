/* spinning SECONDS: prints the share of that time in which this rank did not get on with its work.
 *
 * Its steps take well under a microsecond, and it reads the clock after each. A longer step was interrupted:
 * by a signal handler, by the kernel, or by another process on its core. Like a real code it works deep in a
 * stack, sweeps more memory than the core's caches hold, and calls MPI, here once a millisecond. That
 * gives the collectors work. The calls themselves do not count, since another benchmark measures them. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { cells = 1 << 20, cells_in_a_step = 64, depth = 20 };
/* A job's first seconds are sampled more densely, and are a small part of a real one. */
static const double longest_step = 1.5e-6, warm_up = 12, between_calls = 1e-3;

static double field[cells];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static __attribute__((noipa)) double lost_share(double seconds) {
    const double start = now();
    double lost = 0, last = start, next_call = start;
    for (int first = 0; last < start + seconds; first = (first + cells_in_a_step) % cells) {
        for (int cell = first; cell < first + cells_in_a_step; ++cell) field[cell] = 0.5 * field[cell] + 1;
        const int calls_mpi = last > next_call;
        if (calls_mpi) {
            MPI_Allreduce(MPI_IN_PLACE, field, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
            next_call = last + between_calls;
        }
        const double step = now() - last;
        if (!calls_mpi && step > longest_step) lost += step;
        last += step;
    }
    return lost / seconds;
}

static __attribute__((noipa)) double descend(int levels, double seconds) {
    volatile double share = levels > 0 ? descend(levels - 1, seconds) : lost_share(seconds);
    return share;
}

int main(int count, char** arguments) {
    MPI_Init(&count, &arguments);
    descend(depth, warm_up);
    printf("lost %.6f\n", descend(depth, atof(arguments[1])));
    return MPI_Finalize();
}
