/* On two ranks: prints the nanoseconds of a ping-pong of 8 bytes, and of an MPI_Test that fails. Each is the
   mean of the middle half of many short rounds, so a moment in which the machine is busy does not count. The
   argument is the number of rounds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { most_rounds = 1000, trips = 2000, tests = 20000 };

static int compare(const void* first, const void* second) {
    return (*(const double*)first > *(const double*)second) -
           (*(const double*)first < *(const double*)second);
}

static double middle_ns(double (*measure)(int), int rank, int rounds) {
    static double seconds[most_rounds];
    for (int round = 0; round < rounds; ++round) seconds[round] = measure(rank);
    qsort(seconds, rounds, sizeof *seconds, compare);
    double sum = 0;
    for (int round = rounds / 4; round < rounds - rounds / 4; ++round) sum += seconds[round];
    return 1e9 * sum / (rounds - rounds / 4 * 2);
}

static double ping_pong(int rank) {
    double value = 0;
    const double start = MPI_Wtime();
    for (int trip = 0; trip < trips; ++trip) {
        if (rank == 0) MPI_Send(&value, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(&value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - start) / trips;
}

static double failed_test(int rank) {
    int value = 0;
    int done = 0;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
    const double start = MPI_Wtime();
    for (int test = 0; test < tests; ++test) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    const double each = (MPI_Wtime() - start) / tests;
    MPI_Send(&done, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return each;
}

int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int rounds = argc > 1 ? atoi(argv[1]) : 0;
    if (rounds < 1 || rounds > most_rounds) MPI_Abort(MPI_COMM_WORLD, 2);
    const double trip_ns = middle_ns(ping_pong, rank, rounds);
    const double test_ns = middle_ns(failed_test, rank, rounds);
    if (rank == 0) printf("ping-pong %.1f test %.1f\n", trip_ns, test_ns);
    MPI_Finalize();
    return 0;
}
