#include "wrappers/inject/runtime/loaded_objects.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "wrappers/inject/runtime/guard.hpp"
#include "wrappers/inject/runtime/linked_object.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/inject/runtime/shared_slot.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_objects = 1024;  // further ones take turns

constinit std::array<SharedSlot<CodeObject>, most_objects> objects{};
constinit std::atomic<std::size_t> places_taken{};
constinit std::atomic<std::uint32_t> last_serial{};
constinit unsigned long long loads_noted = 0;

/// For each 64 KiB of addresses, the place in which their object was last found.
constinit std::array<std::atomic<std::uint16_t>, 1024> likely_places{};

std::size_t places_in_use() {
    return std::min(places_taken.load(), most_objects);
}

std::uint64_t fingerprint_with_name(const CodeObject& object) {
    std::uint64_t hash = fingerprint_of(CopiedMemory{own_memory_start, own_memory()}, object.code);
    for (const char* letter = object.name; *letter != '\0'; ++letter)
        hash = hash * 31 + static_cast<unsigned char>(*letter);
    return hash;
}

bool is_still_loaded(const CodeObject& object) {
    std::uint64_t fingerprint = 0;
    return object.is_permanent || (run_guarded([&] { fingerprint = fingerprint_with_name(object); }) &&
                                   fingerprint == object.fingerprint);
}

/// It takes the place of those that had its addresses before.
CodeObject add_object(const LoadedCode& code, const char* name, bool is_permanent) {
    CodeObject object{code, name, ++last_serial, is_permanent};
    object.fingerprint = fingerprint_with_name(object);
    std::optional<std::size_t> free_place;
    for (std::size_t place = 0; place < places_in_use(); ++place) {
        const std::optional<CodeObject> other = objects[place].read();
        if (!other) continue;
        const bool overlaps = other->code.begin < code.end && code.begin < other->code.end;
        if (overlaps) objects[place].write({});
        if (overlaps || other->serial == 0) free_place = place;
    }
    objects[free_place ? *free_place : places_taken++ % most_objects].write(object);
    return object;
}

void note_object(const dl_phdr_info& object, bool is_permanent) {
    const ElfView elf = ElfView::of_loaded({object.dlpi_phdr, object.dlpi_phnum}, object.dlpi_addr);
    const Elf64_Phdr* const first = elf.find_header(PT_LOAD);
    if (first == nullptr || first->p_offset != 0 || (first->p_flags & PF_R) == 0) return;
    const CopiedMemory memory{own_memory_start, own_memory()};
    if (const auto code = read_loaded_code(memory, object.dlpi_addr + first->p_vaddr))
        add_object(*code, object.dlpi_name, is_permanent);
}

/// The loader adds objects at the end of its list.
void note_new_objects() {
    unsigned long long loads = 0;
    unsigned long long left = 0;
    for_each_object([&](const dl_phdr_info& object) {
        loads = object.dlpi_adds;
        ++left;
        return loads != loads_noted;
    });
    if (loads == loads_noted) return;
    for_each_object([&](const dl_phdr_info& object) {
        if (left-- <= loads - loads_noted) note_object(object, loads_noted == 0);
        return true;
    });
    loads_noted = loads;
}

/// Since glibc 2.35 the lists of further namespaces, such as the auditor's, hang on the first.
const r_debug* next_namespace(const r_debug* space) {
    return space->r_version >= 2 ? *reinterpret_cast<const r_debug* const*>(space + 1) : nullptr;
}

/// For a library that did not announce itself: one without start-up code, or one whose relocation is under
/// way. This reads the loader's lists without their lock, so it believes only the library's own headers.
std::optional<CodeObject> discover_object(Word address) {
    constexpr std::size_t longest_list = 1 << 16;
    const link_map* nearest = nullptr;
    std::size_t count = 0;
    for (const r_debug* space = &_r_debug; space != nullptr; space = next_namespace(space)) {
        for (const link_map* map = space->r_map; map != nullptr && ++count < longest_list;
             map = map->l_next) {
            const bool surrounds = map->l_addr <= address && address < reinterpret_cast<Word>(map->l_ld);
            if (surrounds && (nearest == nullptr || map->l_addr > nearest->l_addr)) nearest = map;
        }
    }
    if (nearest == nullptr) return std::nullopt;
    const auto code = read_loaded_code(CopiedMemory{own_memory_start, own_memory()}, nearest->l_addr);
    if (!code || !code->contains(address) || code->dynamic_section != reinterpret_cast<Word>(nearest->l_ld))
        return std::nullopt;
    return add_object(*code, nearest->l_name, false);
}

std::optional<CodeObject> object_in_place(std::size_t place, Word address) {
    std::optional<CodeObject> object = objects[place].read();
    if (!object || !object->code.contains(address)) return std::nullopt;
    if (is_still_loaded(*object)) return object;
    objects[place].write({});
    return std::nullopt;
}

}  // namespace

void follow_loaded_objects() {
    note_new_objects();
    add_hooks({.objects_loaded = note_new_objects});
}

std::optional<CodeObject> object_at(Word address) {
    std::atomic<std::uint16_t>& likely = likely_places[(address >> 16) % likely_places.size()];
    if (auto object = object_in_place(likely.load(std::memory_order_relaxed), address)) return object;
    for (std::size_t place = 0; place < places_in_use(); ++place) {
        if (auto object = object_in_place(place, address)) {
            likely.store(static_cast<std::uint16_t>(place), std::memory_order_relaxed);
            return object;
        }
    }
    return discover_object(address);
}

std::uint64_t code_changes() {
    return last_serial + std::uint64_t{1};
}

}  // namespace mpiprof
