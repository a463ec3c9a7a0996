// What mpiprof-rank and the code inside the program agree on: variables, files and requests.
// shared_blocks.hpp has the layouts of the memory that they share.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpiprof {

// The libraries that enter the program. wrappers/inject/CMakeLists.txt says why there are three.

inline constexpr const char* auditor_name = "libmpiprof-audit.so";
inline constexpr const char* runtime_name = "libmpiprof-runtime.so";
inline constexpr const char* dlopen_redirector_name = "libmpiprof-force.so";

// The rank.

/// The variable through which code inside the program finds its rank's folder.
inline constexpr const char* rank_folder_variable = "MPIPROF_RANK_DIR";

/// Tells a process how to reach mpiprof-rank; see request_piece.hpp.
inline constexpr const char* keeper_variable = "MPIPROF_KEEPER";

/// The kind of a request. One from a container may carry a descriptor. The answer is one descriptor, or
/// none. A process that asks how to go on gets a file with its new arguments and variables. If that file is
/// empty the process ends, and without a file it goes on as it is.
enum class RankRequest : char {
    share_block = 'b',   ///< asks for the shared memory that a word names
    append_loads = 'l',  ///< has text for the process's record of its loads
    pause = 'p',         ///< has the process's Usage as numbers, and so has the next one
    resume = 'c',
    save = 's',           ///< the job is about to be killed, so all that was measured must be written now
    note_mappings = 'm',  ///< has /proc/self/maps as text, and as a number the loader's changes so far
    patch = 'x',          ///< has the path and identity of a loaded file, and asks for its patches
    start_runtime = 'r',  ///< how is this container runtime to go on?
    enter = 'e',          ///< how is this process in a container to go on? It carries the C library
    save_object = 'o',    ///< carries a file that a process in a container has loaded
};

/// Words follow. Each starts with one of these bytes, and ends with a zero byte.
enum class WordTag : char {
    pid = 'd',  ///< as the process itself sees it, which differs in a container; every request has it
    block = 'b',
    text = 't',
    number = 'n',
    argument = 'a',
    variable = 'v',  ///< NAME=VALUE
    program = 'x',
    path = 'p',
    identity = 'i',
    forced = 'f',  ///< the forced libraries that the program needs, as a list for LD_PRELOAD
};
inline constexpr std::string_view word_end{"\0", 1};

// The loader.

/// Set for --no-run, to one of the two values below.
inline constexpr const char* stop_variable = "MPIPROF_STOP";
inline constexpr const char* stop_at_once = "at-once";
inline constexpr const char* stop_behind_script = "behind-script";

/// Set where libraries are forced. Other ranks' processes then need not look for the table.
inline constexpr const char* forcing_variable = "MPIPROF_FORCING";

/// In the rank's folder: the soname, path and identity of each forced library, each ended by a zero byte.
inline constexpr const char* forced_table_name = "forced.bin";

/// The status of a process that was stopped because a forced library was not the one loaded.
inline constexpr int violation_status = 125;

inline constexpr const char* static_tls_tunable = "glibc.rtld.optional_static_tls=";

/// The room for static TLS that is asked for beyond the known need. It comes out of every thread's stack.
inline constexpr std::uint64_t static_tls_reserve = 4096;

// Containers. wrappers/container/container_service.hpp explains the steps.

/// Whether a program of this file name starts containers.
inline bool is_container_runtime(std::string_view file_name) {
    return file_name == "apptainer" || file_name == "singularity";
}

/// Whether it is one of those, or a program that they start to set a container up and to serve its files.
inline bool is_container_program(std::string_view file_name) {
    for (const char* const helper : {"starter", "starter-suid", "squashfuse", "squashfuse_ll", "unsquashfs",
                                     "fuse2fs", "fuse-overlayfs", "gocryptfs"}) {
        if (file_name == helper) return true;
    }
    return is_container_runtime(file_name);
}

/// Where a container sees lib/mpiprof and the rank's folder. Nothing of the user's lies there or hides them.
inline constexpr const char* library_folder_inside = "/.mpiprof/lib";
inline constexpr const char* rank_folder_inside = "/.mpiprof/rank";

/// Set only in a container: to `container_entering` while the auditor is all that mpiprof has there.
inline constexpr const char* container_variable = "MPIPROF_CONTAINER";
inline constexpr const char* container_entering = "entering";
inline constexpr const char* container_entered = "entered";

/// Before the hash of the code, in the name of the saved copy of a file that has no build-id.
inline constexpr const char* code_hash_prefix = "code-";

// The children of MPI_Comm_spawn. Each is started as
//     mpiprof-rank spawned RECORD FIRST PROGRAM [ARGUMENT...]
// where RECORD is the parent's spawn.<pid>.txt, and FIRST the number that the first child of this call takes.

inline constexpr const char* spawned_word = "spawned";

/// The rank's own plan, the path of mpiprof-rank, and the number of the job's first child.
inline constexpr const char* spawn_plan_variable = "MPIPROF_SPAWN_PLAN";
inline constexpr const char* spawn_program_variable = "MPIPROF_SPAWN_PROGRAM";
inline constexpr const char* spawn_first_variable = "MPIPROF_SPAWN_FIRST";

/// For rank_folder in layout.hpp. A parent looks for its children's folders.
inline constexpr unsigned ranks_per_folder = 1000;

}  // namespace mpiprof
