#include "wrappers/inject/runtime/patched_code.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/rundir/patch_code.hpp"

namespace mpiprof {
namespace {

constinit std::array<PatchArea, 1024> patch_areas{};
constinit std::atomic<std::size_t> patch_area_count{};

}  // namespace

bool add_patch_area(const PatchArea& area) {
    if (patch_area_count == patch_areas.size()) return false;
    patch_areas[patch_area_count] = area;
    ++patch_area_count;
    return true;
}

Word earlier_patch_area(Word bias, std::uint32_t first_number) {
    for (const PatchArea& area : std::span{patch_areas}.first(patch_area_count)) {
        if (area.bias == bias && area.first_number == first_number) return area.begin;
    }
    return 0;
}

Word before_patching(Word instruction) {
    for (const PatchArea& area : std::span{patch_areas}.first(patch_area_count)) {
        if (instruction - area.begin >= area.probes * probe_code_size) continue;
        const Word offset = (instruction - area.begin) % probe_code_size;
        const auto& head = *reinterpret_cast<const CodeHead*>(instruction - offset);
        const Word moved = std::max<Word>(offset, machine::resume_offset) - machine::resume_offset;
        return head.origin + std::min<Word>(moved, head.moved_size);
    }
    return instruction;
}

}  // namespace mpiprof
