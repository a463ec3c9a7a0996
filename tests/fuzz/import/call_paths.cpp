#include "resolver/import/run/call_paths_lines.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    const Record record = parse_record(as_text(input));
    if (const std::optional<PathProfile> profile = parse_call_paths(record))
        parse_path_slices(record, *profile);
    Recording recording;
    read_call_paths({record, {}, {}}, recording);
    read_watch({record, {}, {}}, recording);
}
