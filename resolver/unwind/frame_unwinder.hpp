// Unwinds copied stacks by the call-frame information of the modules on them.
#pragma once

#include <memory>

#include "resolver/model/unwinder.hpp"
#include "resolver/symbols/module_store.hpp"

namespace mpiprof {

/// `modules` must outlive the unwinder.
std::unique_ptr<Unwinder> make_frame_unwinder(ModuleStore& modules);

}  // namespace mpiprof
