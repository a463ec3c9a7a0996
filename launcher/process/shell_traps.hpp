// What another process does with a signal, and above all what a shell does.
#pragma once

#include <sys/types.h>

namespace mpiprof {

/// By its file: a process that runs a script has the script's name.
bool is_shell(pid_t process);

/// Whether it catches the signal, or blocks it in order to wait for it.
bool handles_signal(pid_t process, int signal);

bool ignores_signal(pid_t process, int signal);

/// Whether it is a shell whose script has set a trap for this signal.
bool traps_signal(pid_t process, int signal);

/// Whether it is a bash with a trap on EXIT, which also runs when a signal kills it.
bool traps_exit(pid_t process);

/// Whether its script has a line like `mpirun "$@" &`. A shell runs no trap during a foreground command.
bool runs_job_in_background(pid_t shell);

/// Whether, by all appearances, it has such a line and a trap that sends the job a signal.
bool forwards_signal(pid_t process, int signal);

}  // namespace mpiprof
