// Processes that send each other messages, arranged as a binomial tree with member 0 at its root.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpiprof {

class Team {
public:
    virtual ~Team() = default;

    virtual std::size_t size() const = 0;
    virtual std::size_t self() const = 0;

    /// May wait for the receiver. Messages between two members keep their order.
    virtual void send(std::size_t to, std::string_view message) = 0;
    virtual std::string receive(std::size_t from) = 0;

    std::optional<std::size_t> parent() const {
        if (self() == 0) return std::nullopt;
        return self() & (self() - 1);
    }

    /// A member and all below it have consecutive numbers, and so have its children's subtrees in this order.
    std::vector<std::size_t> children() const {
        std::vector<std::size_t> found;
        for (std::size_t step = 1; (self() & step) == 0 && self() + step < size(); step *= 2)
            found.push_back(self() + step);
        return found;
    }
};

}  // namespace mpiprof
