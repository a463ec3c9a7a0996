// A rank's loops.txt, through the verdict on each loop.
#include "resolver/analysis/loops/measured_loop.hpp"
#include "tests/fuzz/fuzz_target.hpp"
#include "tests/unit/scratch_folder.hpp"

void mpiprof::fuzz(Bytes input) {
    static const ScratchFolder folder;
    folder.write("loops.txt", as_text(input));
    std::vector<Problem> damage;
    for (const TimedLoop& loop : read_timed_loops(folder.path(), &damage))
        judge_loop({&loop, 1}, {.is_branchy = input.size() % 2 == 0});
}
