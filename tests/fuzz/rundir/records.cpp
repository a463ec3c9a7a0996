#include <cstdlib>

#include "tests/fuzz/fuzz_target.hpp"
#include "tests/unit/scratch_folder.hpp"
#include "wrappers/rundir/rank_record.hpp"
#include "wrappers/rundir/record.hpp"
#include "wrappers/rundir/run_record.hpp"

void mpiprof::fuzz(Bytes input) {
    const std::string written = format_record(parse_record(as_text(input)));
    if (format_record(parse_record(written)) != written) std::abort();

    static const ScratchFolder folder;
    folder.write("start.txt", as_text(input));
    read_rank_start(folder.path());
    folder.write("run.txt", as_text(input));
    read_run_record(folder.path());
}
