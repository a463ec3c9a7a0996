#include "resolver/pipeline/load_profile.hpp"

#include "resolver/import/import.hpp"
#include "resolver/symbols/symbolize.hpp"
#include "resolver/unwind/frame_unwinder.hpp"
#include "resolver/unwind/stack_warnings.hpp"

namespace mpiprof {

ResolvedProfile load_profile(const LoadRequest& request, Progress& progress) {
    const Inputs inputs = find_inputs(request.inputs);
    ModuleStore modules{request.search, progress};
    ResolvedProfile resolved{
        import_profiles(inputs, make_frame_unwinder(modules).get(), request.jobs, progress)};
    resolved.symbols = symbolize(resolved.profile, modules, request.jobs);
    for (Problem& warning : stack_warnings(resolved.profile, resolved.symbols, modules)) {
        resolved.symbols.warnings.push_back(std::move(warning));
    }
    return resolved;
}

}  // namespace mpiprof
