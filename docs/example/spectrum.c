/* The quickstart's program. Each rank averages the power spectra of its share of some noisy signals,
   and the ranks add up their results. The last rank gets too many signals, so there is something to find.

   mpicc -O2 -g spectrum.c -lfftw3 -lm -o spectrum && mpirun -np 4 ./spectrum [SIGNALS] */
#include <fftw3.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { length = 16384, tone = 440 };

static double power[length];

__attribute__((noinline)) static void make_signal(fftw_complex* signal, const double* clean, unsigned* seed) {
    for (int i = 0; i < length; ++i) {
        *seed = *seed * 1664525U + 1013904223U;
        signal[i][0] = clean[i] + *seed / 4294967296.0 - 0.5;
        signal[i][1] = 0;
    }
}

__attribute__((noinline)) static void add_power(fftw_complex* spectrum) {
    for (int i = 0; i < length; ++i)
        power[i] += spectrum[i][0] * spectrum[i][0] + spectrum[i][1] * spectrum[i][1];
}

static int strongest_frequency(void) {
    int strongest = 1;
    for (int i = 1; i < length / 2; ++i) strongest = power[i] > power[strongest] ? i : strongest;
    return strongest;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int signals = (argc > 1 ? atoi(argv[1]) : 6000) * (rank == size - 1 ? 2 : 1);

    static double clean[length];
    for (int i = 0; i < length; ++i) clean[i] = 0.1 * sin(2 * M_PI * tone * i / length);
    fftw_complex* signal = fftw_alloc_complex(length);
    fftw_complex* spectrum = fftw_alloc_complex(length);
    fftw_plan plan = fftw_plan_dft_1d(length, signal, spectrum, FFTW_FORWARD, FFTW_ESTIMATE);

    unsigned seed = (unsigned)rank;
    for (int i = 0; i < signals; ++i) {
        make_signal(signal, clean, &seed);
        fftw_execute(plan);
        add_power(spectrum);
    }
    MPI_Allreduce(MPI_IN_PLACE, power, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("strongest frequency: %d\n", strongest_frequency());

    fftw_destroy_plan(plan);
    fftw_free(signal);
    fftw_free(spectrum);
    MPI_Finalize();
    return 0;
}
