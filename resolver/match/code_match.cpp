#include "resolver/match/code_match.hpp"

namespace mpiprof {

CodeMatch match_code(const ModuleFiles& /*files*/, const SymbolSearch& /*search*/) {
    return {};
}

}  // namespace mpiprof
