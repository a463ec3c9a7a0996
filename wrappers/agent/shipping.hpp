// The errands that send a host's files home. wrappers/ship/errands.hpp describes them.
#pragma once

#include "wrappers/agent/answer.hpp"

namespace mpiprof {

void send_ranks(const Record& order, Answer& answer);
void discard_ranks(const Record& order, Answer& answer);
void send_objects(const Record& order, Answer& answer);

}  // namespace mpiprof
