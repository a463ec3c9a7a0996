/* small_calls CALLS: prints the nanoseconds that one call of a small function takes. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noipa)) long small_function(long value) {
    return value * value + 12345;
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

int main(int count, char** words) {
    const long calls = atol(words[count - 1]);
    const double start = now_ns();
    for (long call = 0; call < calls; ++call) small_function(call);
    printf("%f\n", (now_ns() - start) / (double)calls);
}
