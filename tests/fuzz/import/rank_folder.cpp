// A run of one rank. The input is its records and then a profile, with a form feed between each two.
#include <array>

#include "tests/fuzz/fuzz_target.hpp"
#include "tests/unit/resolver/import/import_profiles.hpp"
#include "tests/unit/scratch_folder.hpp"
#include "wrappers/rundir/run_record.hpp"

void mpiprof::fuzz(Bytes input) {
    static const ScratchFolder run;
    constexpr std::array records{"end.txt",    "process.1.txt", "mpi.1.txt",  "crash.1.txt",
                                 "loader.txt", "counts.txt",    "strace.txt", "memcheck.xml.1"};
    write_run_record(run.path(), {.tool = "pprof"});
    run.write("ranks/0/0/start.txt", "rank\t0\ntool\tpprof\n");
    std::string_view rest = as_text(input);
    for (const char* const name : records) {
        const std::string_view text = rest.substr(0, rest.find('\f'));
        run.write(std::string{"ranks/0/0/"} + name, text);
        rest.remove_prefix(std::min(rest.size(), text.size() + 1));
    }
    run.write("ranks/0/0/cpu.prof.1", rest);
    import_profiles({.runs = {run.path()}}, nullptr, 1);
}
