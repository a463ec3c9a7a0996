// A process's executable mappings: the way from a run-time address to a module and a file offset.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "resolver/import/interner.hpp"

namespace mpiprof {

/// A module that enters the tables when an address first falls into it. Most libraries never do.
class MappedModule {
public:
    explicit MappedModule(Module module) : module_{std::move(module)} {}

    ModuleId id(Interner& tables) {
        if (!id_) id_ = tables.module(module_);
        return id_;
    }

    void add_extent(MappedExtent extent);

    /// For an identity that the input gives after the mapping.
    void set_build_id(const std::string& build_id);

    const Module& module() const { return module_; }

private:
    Module module_;
    ModuleId id_;
};

struct Mapping {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    FileOffset offset{};
    std::shared_ptr<MappedModule> module;  ///< null where it is not known

    bool contains(RuntimeAddress address) const { return begin <= value(address) && value(address) < end; }

    FileOffset offset_of(RuntimeAddress address) const {
        return FileOffset{value(offset) + (value(address) - begin)};
    }
};

class AddressSpace {
public:
    AddressSpace() = default;
    AddressSpace(AddressSpace&&) = default;
    AddressSpace& operator=(AddressSpace&&) = default;

    /// Replaces whatever lay in its range, as mmap does.
    void map(Mapping mapping);

    /// Lays all of `other` over this.
    void map_all(const AddressSpace& other);

    /// The same, but what is known here stays where `other` does not know the module.
    void map_known(const AddressSpace& other);

    /// Whether code lay there whose module is not known.
    bool is_disputed(RuntimeAddress address) const;

    /// Null where no module is known to lie.
    const Mapping* find(RuntimeAddress address) const;

    /// The parts of known modules' mappings that lie in this range.
    std::vector<Mapping> within(std::uint64_t begin, std::uint64_t end) const;

    /// How many of `addresses` lie in a module before the first that does not.
    std::size_t count_mapped(std::span<const RuntimeAddress> addresses) const;

    LocationId locate(RuntimeAddress address, Interner& tables) const;

    /// The stack of `caller` with one more frame.
    StackId push(StackId caller, RuntimeAddress address, Interner& tables);

private:
    void split_at(std::uint64_t address);

    std::map<std::uint64_t, Mapping> mappings_;    ///< by their ends
    IdMap<StackNode> pushed_;                      ///< the answers of `push` since the last change
    mutable const Mapping* last_found_ = nullptr;  ///< a caller mostly lies in the module of its callee
};

/// The module for a path in the kernel's words, such as "[vdso]" or "//anon". A memfd counts as a file, until
/// identify_module finds that nothing tells which.
Module module_for_mapping(std::string_view path, std::uint32_t pid);

}  // namespace mpiprof
