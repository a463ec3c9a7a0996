#include "resolver/import/callgrind/callgrind_places.hpp"

#include "resolver/import/recorded_loads.hpp"
#include "resolver/import/run/script_lines.hpp"

namespace mpiprof {
namespace {

bool is_unknown_name(std::string_view name) {
    return name.empty() || name == "???";
}

std::uint64_t key_of_name(std::string_view name) {
    return name.empty() ? 0 : reinterpret_cast<std::uintptr_t>(name.data());
}

}  // namespace

void CallgrindPlaces::set_process(std::uint32_t pid) {
    if (pid == std::exchange(pid_, pid)) return;
    recorded_.reset();
    modules_ = {};
    last_ = {};
}

ModuleId CallgrindPlaces::module_of(std::string_view object) {
    return modules_.find_or_add(key_of_name(object), 0, [&] {
        if (is_unknown_name(object))
            return tables_.module({.kind = ModuleKind::unknown, .path = "[unknown]"});
        Module module{.path = std::string{object}, .evidence = {.profiled_ns = source_.modified_ns}};
        identify_module(module, source_.images, pid_);
        return tables_.module(std::move(module));
    });
}

ModuleId CallgrindPlaces::module_without_address(const CallgrindNames& names) {
    if (!files_are_modules_ || !is_unknown_name(names.object) || is_unknown_name(names.function_file))
        return module_of(names.object);
    return modules_.find_or_add(key_of_name(names.function_file), 1, [&] {
        return script_module(names.function_file, source_.modified_ns, tables_);
    });
}

LabelId CallgrindPlaces::label_of(const CallgrindNames& names, std::uint64_t line) {
    const std::string_view file = is_unknown_name(names.file) ? std::string_view{} : names.file;
    if (names.function.empty() && file.empty()) return {};
    const auto pair = name_pairs_.find_or_add(key_of_name(names.function), key_of_name(file),
                                              [&] { return Id<NamePair>{name_pair_count_++}; });
    const auto number = static_cast<std::uint32_t>(line <= UINT32_MAX ? line : 0);
    return labels_.find_or_add(pair.index, number,
                               [&] { return tables_.label(names.function, file, number); });
}

/// callgrind knows only an object's .text. The rest, such as .init and .plt.got, has run-time addresses.
Location CallgrindPlaces::recover(RuntimeAddress address, LabelId label) {
    if (!recorded_) {
        const ProcessImage* const image = last_image(source_.images, pid_);
        recorded_ = image != nullptr ? recorded_address_space(*image) : AddressSpace{};
    }
    if (const Mapping* const mapping = recorded_->find(address)) {
        if (const auto inside =
                elf_address(mapping->module->module().segments, mapping->offset_of(address))) {
            return {mapping->module->id(tables_), *inside, label};
        }
    }
    return {module_of({}), address, label};
}

const CallgrindPlaces::LastAnswer& CallgrindPlaces::identify(const CallgrindNames& names,
                                                             std::uint64_t line) {
    const std::array question{key_of_name(names.object), key_of_name(names.file), key_of_name(names.function),
                              line};
    if (question != last_.question) {
        last_ = {question, is_unknown_name(names.object) ? ModuleId{} : module_of(names.object),
                 label_of(names, line)};
    }
    return last_;
}

LocationId CallgrindPlaces::locate(const CallgrindNames& names, const CallgrindPosition& position) {
    const auto& [question, module, label] = identify(names, position.line);
    const auto address = position.address ? position.address : names.entry;
    if (!address) return tables_.location({module_without_address(names), {}, label});
    if (!module) return tables_.location(recover(RuntimeAddress{*address}, label));
    return tables_.location({module, ElfAddress{*address}, label});
}

LocationId CallgrindPlaces::locate_entry(const CallgrindNames& names, const CallgrindPosition& position) {
    const LocationId location = locate(names, position);
    const auto address = position.address ? position.address : names.entry;
    if (!address || is_unknown_name(names.object)) return location;
    Module& module = tables_[module_of(names.object)];
    return entries_.find_or_add(location.index, 0, [&] {
        // valgrind has one name of its own for all the start code.
        const std::string_view name = names.function == "(below main)" ? std::string_view{} : names.function;
        module.evidence.entries.push_back({ElfAddress{*address}, std::string{name}});
        return location;
    });
}

}  // namespace mpiprof
