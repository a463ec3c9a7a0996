// What an importer hands over to have a copied stack unwound, since it opens no ELF file itself.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "resolver/model/module.hpp"

namespace mpiprof {

/// The user-mode state of a thread at one sample.
struct StackSnapshot {
    Architecture architecture = Architecture::unknown;
    RuntimeAddress instruction{};
    std::array<std::uint64_t, 32> registers{};  ///< by DWARF number
    std::uint32_t known_registers = 0;          ///< a bit for each
    std::span<const std::byte> stack;           ///< from the stack pointer upwards
};

/// A process's maps at the time of the sample.
class CodeMap {
public:
    struct Place {
        const Module* module;  ///< stays the same object while one Unwinder::Session lasts
        FileOffset offset;
    };

    virtual ~CodeMap() = default;
    virtual std::optional<Place> locate(RuntimeAddress address) const = 0;
};

class Unwinder {
public:
    /// The unwinding of one input on one thread, with whatever it remembers between samples.
    class Session {
    public:
        virtual ~Session() = default;

        /// Appends the snapshot's instruction and then each call site, innermost first.
        /// Returns whether it reached the thread's outermost frame.
        virtual bool unwind(const StackSnapshot& snapshot, const CodeMap& code,
                            std::vector<RuntimeAddress>& frames) = 0;
    };

    virtual ~Unwinder() = default;

    /// Safe from several threads.
    virtual std::unique_ptr<Session> start() const = 0;
};

}  // namespace mpiprof
