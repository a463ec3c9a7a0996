/* spinning SECONDS: prints the share of that time in which this rank did not get on with its work.
 *
 * Its steps take well under a microsecond, and it reads the clock after each. A longer step was interrupted:
 * by a signal handler, by the kernel, or by another process on its core. Like a real code it works deep in a
 * stack, sweeps more memory than the core's caches hold, and calls MPI, here once a millisecond. That
 * gives the collectors work. The calls themselves do not count, since another benchmark measures them.
 *
 * A virtual machine also loses its core to other guests, in bursts that are far larger than what is looked
 * for. So the loss has two parts. What other processes took counts in full, as the kernel has added it up.
 * The rest is that of interrupts and handlers, which come steadily, and is the median of many windows. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { cells = 1 << 20, cells_in_a_step = 64, depth = 20, windows = 600 };
/* A job's first seconds are sampled more densely, and are a small part of a real one. */
static const double longest_step = 1.5e-6, warm_up = 12, between_calls = 1e-3;

static double field[cells];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The seconds in which this thread was ready to run, and another process had its core. */
static double taken_by_others(void) {
    double ns = 0;
    FILE* const file = fopen("/proc/thread-self/schedstat", "r");
    if (file == NULL || fscanf(file, "%*f %lf", &ns) != 1) MPI_Abort(MPI_COMM_WORLD, 2);
    fclose(file);
    return 1e-9 * ns;
}

static int compare(const void* first, const void* second) {
    return (*(const double*)first > *(const double*)second) -
           (*(const double*)first < *(const double*)second);
}

static __attribute__((noipa)) double lost_seconds(double seconds) {
    const double start = now();
    double lost = 0, last = start, next_call = start;
    static int first = 0;
    for (; last < start + seconds; first = (first + cells_in_a_step) % cells) {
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
    return lost;
}

static double lost_share(double seconds) {
    static double rest[windows];
    const double taken_before = taken_by_others();
    double taken = taken_before;
    for (int window = 0; window < windows; ++window) {
        rest[window] = lost_seconds(seconds / windows) + taken;
        taken = taken_by_others();
        rest[window] -= taken;
    }
    qsort(rest, windows, sizeof *rest, compare);
    return (taken - taken_before + windows * rest[windows / 2]) / seconds;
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
