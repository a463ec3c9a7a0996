// Goes past the checksum, which would stop nearly every input.
#include "resolver/pipeline/better_names.hpp"
#include "resolver/pipeline/cache_layout.hpp"
#include "resolver/pipeline/run_cache.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    if (input.size() < cache_magic.size()) return;
    const Bytes body = input.subspan(cache_magic.size());
    const CachedRun earlier = decode_run_cache(body);
    CachedRun fresh = decode_run_cache(body);
    for (Function& function : fresh.resolved.symbols.functions) function.named_by = NamedBy::address;
    choose_better_names(fresh.resolved.profile, fresh.resolved.symbols, earlier.resolved.profile,
                        earlier.resolved.symbols, true);
}
