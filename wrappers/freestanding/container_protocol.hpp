// What the code inside a process and mpiprof-rank agree on, to carry mpiprof into a container.
// wrappers/container/container_service.hpp tells the whole story.
#pragma once

#include <string_view>

#include "wrappers/freestanding/plain_text.hpp"

namespace mpiprof {

/// Whether a program of this file name starts containers.
inline bool is_container_runtime(std::string_view file_name) {
    return lists("apptainer singularity", " ", file_name);
}

/// The programs that those runtimes start, to set a container up and to serve its files.
inline constexpr std::string_view container_helpers =
    "starter starter-suid squashfuse squashfuse_ll unsquashfs fuse2fs fuse-overlayfs gocryptfs";

/// Where a container sees lib/mpiprof and the rank's folder. Nothing of the user's lies there or hides them.
inline constexpr const char* library_folder_inside = "/.mpiprof/lib";
inline constexpr const char* rank_folder_inside = "/.mpiprof/rank";

/// The name of mpiprof-rank's socket in the abstract namespace.
inline constexpr const char* rank_socket_variable = "MPIPROF_SOCKET";

/// Set only in a container: to `container_entering` while the auditor is all that mpiprof has there.
inline constexpr const char* container_variable = "MPIPROF_CONTAINER";
inline constexpr const char* container_entering = "entering";
inline constexpr const char* container_entered = "entered";

/// Before the hash of the code, in the name of the saved copy of a file that has no build-id.
inline constexpr const char* code_hash_prefix = "code-";

/// The first byte of a request, which may carry a descriptor. The answer is one descriptor, or none.
/// A process that asks how to go on gets a file with its new arguments and variables. Without any in it the
/// process ends, and without a file it goes on as it is.
enum class RankRequest : char {
    start_runtime = 'r',  ///< how is this container runtime to go on?
    enter = 'e',          ///< how is this process in a container to go on? It carries the C library
    save_object = 'o',    ///< carries a file that a process in a container has loaded
    open_block = 'b',     ///< the shared memory at this path under /proc, which is closed to a container
};

/// Words follow. Each starts with one of these bytes, and ends with a zero byte.
enum class WordTag : char {
    argument = 'a',
    variable = 'v',  ///< NAME=VALUE
    program = 'x',
    path = 'p',
    identity = 'i',
    forced = 'f',  ///< the forced libraries that the program needs, as a list for LD_PRELOAD
};
inline constexpr std::string_view word_end{"\0", 1};

}  // namespace mpiprof
