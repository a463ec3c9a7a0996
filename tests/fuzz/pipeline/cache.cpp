// Goes past the checksum, which would stop nearly every input.
#include "resolver/pipeline/better_names.hpp"
#include "resolver/pipeline/run_cache.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    const CachedRun earlier = decode_run_cache(input);
    CachedRun fresh = decode_run_cache(input);
    for (Function& function : fresh.symbols.functions) function.named_by = NamedBy::address;
    choose_better_names(fresh.profile, fresh.symbols, earlier.profile, earlier.symbols, true);
}
