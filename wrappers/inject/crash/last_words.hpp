// Writes crash.<pid>.txt, once in the life of a process. rundir/crash_record.hpp reads it.
#pragma once

#include <string_view>

#include "wrappers/inject/crash/delivery.hpp"

namespace mpiprof {

/// Takes the environment as the loader passes it, since libc has not started yet. False outside a run.
bool prepare_last_words(char** environment);

bool under_valgrind();

/// False in a forked child, and outside a run.
bool is_first_process();

void record_signal(const Delivery& delivery);

/// `how` is "exit" or "mpi-abort".
void record_departure(std::string_view how, int status);

/// Lets a profiler inside the process save its data.
void announce_death();

}  // namespace mpiprof
