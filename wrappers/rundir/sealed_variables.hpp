// Takes the values of --env, which may be licence keys or tokens, to the ranks without showing them.
//
// The plan travels in arguments, which every user of a host can read. So it holds the values only under a
// one-time pad. That key goes two private ways, of which one must arrive: in the launcher's environment, and
// in a file of the run directory while the job runs. Neither the plan nor the key alone tells more than a
// length. Under `mpiprof exec` each rank makes a key of its own, and keeps it in its folder for its children.
#pragma once

#include <filesystem>
#include <string>

#include "wrappers/rundir/plan.hpp"

namespace mpiprof {

/// Puts the loader plan's variables into `plan.sealed`, and returns the key; empty where there are no
/// variables.
std::string seal_variables(Plan& plan, std::string key_variable);

/// On a rank: gives the loader plan its variables back, and takes the key out of this process's environment.
/// Returns the key. Throws an Error where that is neither in the environment nor in `key_folder`.
std::string unseal_variables(Plan& plan, const std::filesystem::path& key_folder);

/// Keeps a key in a folder of the run for as long as it lives. An empty key makes no file.
class KeyFile {
public:
    KeyFile(const std::filesystem::path& folder, const std::string& key);
    KeyFile(const KeyFile&) = delete;
    KeyFile& operator=(const KeyFile&) = delete;
    ~KeyFile();

private:
    std::filesystem::path path_;
};

}  // namespace mpiprof
