// Turns the object, file, function and position of callgrind's lines into locations.
#pragma once

#include <string_view>

#include "resolver/import/address_space.hpp"
#include "resolver/import/callgrind/callgrind_parser.hpp"
#include "resolver/import/recording.hpp"

namespace mpiprof {

/// The names in force at a line. They point into the file.
struct CallgrindNames {
    std::string_view object;
    std::string_view file;
    std::string_view function_file;      ///< `file` may be one whose code was inlined
    std::string_view function;           ///< empty where it has no name
    std::optional<std::uint64_t> entry;  ///< all that a file without instructions tells of unnamed code

    void set_function(std::string_view name) {
        function = name == "???" || name.starts_with("0x") ? std::string_view{} : name;
        entry = address_in_function_name(name);
    }
};

class CallgrindPlaces {
public:
    CallgrindPlaces(const ProfileSource& source, Interner& tables) : source_{source}, tables_{tables} {}

    void set_process(std::uint32_t pid);

    /// Profilers of scripts name no objects, and know a function by its file and its name.
    void take_files_as_modules() { files_are_modules_ = true; }

    LocationId locate(const CallgrindNames& names, const CallgrindPosition& position);

    /// The same for the target of a call, which is evidence of where a function starts.
    LocationId locate_entry(const CallgrindNames& names, const CallgrindPosition& position);

private:
    ModuleId module_of(std::string_view object);
    ModuleId module_without_address(const CallgrindNames& names);
    LabelId label_of(const CallgrindNames& names, std::uint64_t line);
    Location recover(RuntimeAddress address, LabelId label);

    /// A line of code has many instructions, and each asks for the same two things.
    struct LastAnswer {
        std::array<std::uint64_t, 4> question{UINT64_MAX};
        ModuleId module;  ///< none for an unknown object
        LabelId label;
    };
    const LastAnswer& identify(const CallgrindNames& names, std::uint64_t line);

    const ProfileSource& source_;
    Interner& tables_;
    std::uint32_t pid_ = 0;
    bool files_are_modules_ = false;
    std::optional<AddressSpace> recorded_;

    // A compressed name is the same piece of the file wherever it is used, so its address is a cheap key.
    IdMap<Module> modules_;
    IdMap<Label> labels_;
    IdMap<struct NamePair> name_pairs_;
    std::uint32_t name_pair_count_ = 0;
    IdMap<Location> entries_;
    LastAnswer last_;
};

}  // namespace mpiprof
