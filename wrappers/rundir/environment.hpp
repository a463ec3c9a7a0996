// The environment that a child will get, kept apart from this process's own.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

class Environment {
public:
    static Environment current();

    /// The one that another process was started with. Nothing where this user may not read it.
    static std::optional<Environment> of_process(pid_t process);

    std::optional<std::string> get(std::string_view name) const;
    void set(std::string_view name, std::string_view value);
    void set_first(std::string_view name, std::string_view value);
    void unset(std::string_view name);

    /// For lists such as LD_PRELOAD. Neither leaves an empty element behind.
    void prepend(std::string_view name, std::string_view element);
    void append(std::string_view name, std::string_view element);

    /// "NAME=VALUE" for each variable.
    const std::vector<std::string>& entries() const { return entries_; }

private:
    std::vector<std::string> entries_;
};

}  // namespace mpiprof
