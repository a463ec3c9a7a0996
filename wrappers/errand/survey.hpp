// The errand of `mpiprof doctor`. It tries each profiler for real, and changes no setting.
#pragma once

#include "wrappers/errand/answer.hpp"

namespace mpiprof {

void survey_host(const Record& order, Answer& answer);

}  // namespace mpiprof
