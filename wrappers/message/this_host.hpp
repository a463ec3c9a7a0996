// The name by which records and messages call the machine that this process runs on.
#pragma once

#include <sys/utsname.h>

#include <string>

namespace mpiprof {

inline std::string this_host() {
    utsname names{};
    uname(&names);
    return names.nodename;
}

}  // namespace mpiprof
