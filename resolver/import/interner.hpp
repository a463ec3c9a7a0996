// Builds a profile's tables so that equal things get one id. Each rank is read into an interner of
// its own, and these are absorbed in rank order: ids never depend on the number of threads.
#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "resolver/import/id_map.hpp"
#include "resolver/import/saved_copies.hpp"
#include "resolver/model/profile.hpp"

namespace mpiprof {

/// Equal for two modules exactly where they are one build.
std::string module_identity(const Module& module);

/// What the ids of an absorbed interner have become.
struct IdTranslation {
    Table<Location, LocationId> locations;
    Table<StackNode, StackId> stacks;
};

class Interner {
public:
    Interner() = default;

    /// `copies` must outlive the interner. They are attached at once, since an unwinder may need them.
    explicit Interner(const SavedCopies* copies) : copies_{copies} {}

    /// A module that is known already gains the evidence of `module`.
    ModuleId module(Module module);

    /// Stays at its address while the interner lives, as unwinders need.
    Module& operator[](ModuleId id) { return modules_[id.index]; }

    const StackNode& operator[](StackId id) const { return stacks_[id]; }

    const std::deque<Module>& modules() const { return modules_; }

    /// Saves the tables from being moved as they grow. Room that stays empty takes no memory.
    void expect_locations(std::size_t count);

    LabelId label(std::string_view function, std::string_view file, std::uint32_t line);
    LocationId location(const Location& location);
    StackId stack(StackId caller, LocationId location);

    /// The outermost frame of every stack whose real one was lost.
    StackId cut_stack() { return stack({}, {}); }

    /// An address in no mapping.
    LocationId unknown_location(RuntimeAddress address);

    IdTranslation absorb(Interner other);

    /// The same for tables that another interner has moved into a profile.
    IdTranslation absorb(Profile other);

    void move_into(Profile& profile) &&;

private:
    /// Exact tools list code instruction by instruction. A table for each few bytes of code keeps those
    /// look-ups in the processor's cache; only a second location at one place needs the large map.
    using CodeBlock = std::array<LocationId, 16>;
    using CodePage = std::array<Id<CodeBlock>, 256>;

    LocationId add_location(const Location& location);
    LocationId& first_location_at(ModuleId module, ElfAddress address);
    IdTranslation own_ids() const;

    const SavedCopies* copies_ = nullptr;
    std::deque<Module> modules_;
    Table<Label> labels_;
    Table<Location> locations_;
    Table<StackNode> stacks_;

    std::unordered_map<std::string, ModuleId> module_ids_;
    IdMap<Label> label_ids_;  ///< by hash and line; where that is taken, by the next hash
    IdMap<Location> location_ids_;
    Table<CodeBlock> code_blocks_;
    Table<CodePage> code_pages_;
    IdMap<CodePage> code_page_ids_;
    struct {
        ModuleId module;
        std::uint64_t number = 0;
        Id<CodePage> id;
    } last_page_;
    IdMap<StackNode> stack_ids_;
    Table<Location, StackId> outermost_;  ///< spares exact tools, whose stacks have one frame, the hashing
    ModuleId unknown_;
};

}  // namespace mpiprof
