// The findings of `mpiprof doctor`, and their text.
#pragma once

#include <string>
#include <vector>

#include "resolver/report/layout.hpp"
#include "wrappers/message/problem.hpp"

namespace mpiprof {

enum class Health {
    ok,
    warning,  ///< profiling works, with a limit
    failed,   ///< this line cannot be profiled
};

struct Check {
    std::string name;
    Health health = Health::ok;
    Problem finding;
    std::vector<std::string> hosts;  ///< empty where it concerns the whole line
};

struct Checkup {
    std::vector<Check> checks;

    /// An equal finding of another host only adds that host. Checks of one name stay together.
    void add(const Check& check);

    std::size_t count(Health health) const;
};

std::string checkup_text(const Checkup& checkup, const TextStyle& style);
std::string checkup_json(const Checkup& checkup);

}  // namespace mpiprof
