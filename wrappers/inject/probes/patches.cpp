// Applies the patches of each object when it is loaded, before any of its code has run.
#include "wrappers/inject/probes/patches.hpp"

#include <sys/auxv.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "wrappers/inject/runtime/kernel_signals.hpp"
#include "wrappers/inject/runtime/linked_object.hpp"
#include "wrappers/inject/runtime/machine.hpp"
#include "wrappers/inject/runtime/patched_code.hpp"
#include "wrappers/inject/runtime/runtime.hpp"

namespace mpiprof {

constinit PatchBlock* patch_block = nullptr;
constinit TickRate tick_rate;

namespace {

/// Reads both clocks at one moment: of a few tries, the quickest was not interrupted.
std::pair<std::uint64_t, std::int64_t> read_both_clocks() {
    std::pair<std::uint64_t, std::int64_t> best;
    std::uint64_t least = UINT64_MAX;
    for (int attempt = 0; attempt < 8; ++attempt) {
        const std::uint64_t before = read_ticks();
        const std::int64_t ns = clock_ns(CLOCK_MONOTONIC);
        const std::uint64_t spent = read_ticks() - before;
        if (spent < least) best = {before + spent / 2, ns};
        least = std::min(least, spent);
    }
    return best;
}

TickRate measure_tick_rate() {
    const auto [first_ticks, first_ns] = read_both_clocks();
    sleep_ns(millisecond_ns);
    const auto [ticks, ns] = read_both_clocks();
    const auto passed = TickRate::Wide{static_cast<std::uint64_t>(ns - first_ns)} << TickRate::fraction_bits;
    return {static_cast<std::uint64_t>(passed / std::max<std::uint64_t>(ticks - first_ticks, 1))};
}

/// One patch in the file that mpiprof-rank has sent.
struct SentPatch {
    const PatchHead& head;
    std::span<const Fixup> fixups;
    const char* code;

    std::size_t moved_size() const { return reinterpret_cast<const CodeHead*>(code)->moved_size; }
};

template <class Visit>
void for_each_patch(std::string_view file, const Visit& visit) {
    for (const char* next = file.data(); next != file.data() + file.size();) {
        const auto* const head = reinterpret_cast<const PatchHead*>(next);
        const auto* const fixups = reinterpret_cast<const Fixup*>(head + 1);
        const SentPatch patch{
            *head, {fixups, head->fixups}, reinterpret_cast<const char*>(fixups + head->fixups)};
        visit(patch);
        next = patch.code + head->code_size;
    }
}

/// False where the target is out of reach. `field` is to lie at `place`.
bool fill_in(char* field, Word place, const Fixup& fixup, Word target) {
    if (fixup.kind == Fixup::Kind::address) return std::memcpy(field, &target, sizeof target) != nullptr;
    const auto distance = static_cast<std::int64_t>(target - place - fixup.tail);
    const bool is_branch = fixup.kind == Fixup::Kind::branch;
    const auto bits =
        static_cast<std::uint32_t>(is_branch ? 0x14000000 | (distance >> 2 & 0x3ffffff) : distance);
    std::memcpy(field, &bits, sizeof bits);
    return distance >= -machine::jump_reach && distance < machine::jump_reach;
}

class ObjectPatcher {
public:
    ObjectPatcher(const LinkedObject& object, std::string_view file)
        : bias_{object.elf().bias()}, file_{file} {
        for (const Elf64_Phdr& header : object.elf().headers()) {
            if (header.p_type != PT_LOAD) continue;
            lowest_ = std::min(lowest_, (bias_ + header.p_vaddr) / page_ * page_);
            highest_ = std::max(highest_, whole_pages(bias_ + header.p_vaddr + header.p_memsz));
        }
        for_each_placed([&](const SentPatch& patch, Word offset) {
            size_ = whole_pages(offset + patch.head.code_size);
            probes_ += patch.head.is_loop ? 0 : 1;
        });
    }

    void refuse(PatchOutcome outcome) const {
        for_each_patch(file_, [&](const SentPatch& patch) { note(patch, outcome); });
    }

    void apply() const {
        const std::uint32_t first_number = reinterpret_cast<const PatchHead*>(file_.data())->number;
        Word area = earlier_patch_area(bias_, first_number);
        if (area == 0) {
            area = map_nearby();
            if (area == 0 || !write_area(area) || !add_patch_area({area, probes_, bias_, first_number})) {
                if (area != 0) system_call(SYS_munmap, area, size_);
                return refuse(area == 0 ? PatchOutcome::no_room : PatchOutcome::forbidden);
            }
        }
        for_each_placed(
            [&](const SentPatch& patch, Word offset) { note(patch, lead_to(area + offset, patch)); });
    }

private:
    Word whole_pages(Word size) const { return (size + page_ - 1) / page_ * page_; }

    /// A failure in one process is not made good by another.
    static void note(const SentPatch& patch, PatchOutcome outcome) {
        std::atomic<PatchOutcome>& known = patch_block->patches[patch.head.number].outcome;
        if (known <= PatchOutcome::applied) known = outcome;
    }

    /// Calls `visit(patch, offset)` with the place of each one's code in the area.
    template <class Visit>
    void for_each_placed(const Visit& visit) const {
        Word end = 0;
        for_each_patch(file_, [&](const SentPatch& patch) {
            const Word offset = patch.head.is_loop ? whole_pages(end) + sizeof(LoopData) : end;
            visit(patch, offset);
            end = offset + patch.head.code_size;
        });
    }

    /// Below the object first: above a program, its heap must be free to grow.
    Word map_nearby() const {
        constexpr Word steps = 128;
        constexpr auto reach = static_cast<Word>(machine::jump_reach);
        for (Word step = 0; step < 2 * steps; ++step) {
            const Word gap = step % steps * (reach / steps);
            const Word wanted = step < steps ? lowest_ - size_ - gap : highest_ + reach - gap - 2 * size_;
            const long got = system_call(SYS_mmap, wanted, size_, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (got < 0) continue;
            const auto area = static_cast<Word>(got);
            if (std::max(highest_, area + size_) - std::min(lowest_, area) < reach) return area;
            system_call(SYS_munmap, area, size_);
        }
        return 0;
    }

    bool write_area(Word area) const {
        bool is_written = true;
        for_each_placed([&](const SentPatch& patch, Word offset) {
            char* const code = reinterpret_cast<char*>(area + offset);
            std::memcpy(code, patch.code, patch.head.code_size);
            for (const Fixup& fixup : patch.fixups) {
                is_written &=
                    fill_in(code + fixup.offset, area + offset + fixup.offset, fixup, bias_ + fixup.target);
            }
            auto& head = *reinterpret_cast<CodeHead*>(code);
            head.origin = bias_ + patch.head.address;
            head.number = patch.head.number;
            head.hook = patch.head.is_loop ? prepare_loop(head) : prepare_probes();
        });
        is_written &= make_executable(area, probes_ * probe_code_size);
        for_each_placed([&](const SentPatch& patch, Word offset) {
            if (patch.head.is_loop) is_written &= make_executable(area + offset, patch.head.code_size);
        });
        return is_written;
    }

    bool make_executable(Word begin, Word size) const {
        __builtin___clear_cache(reinterpret_cast<char*>(begin), reinterpret_cast<char*>(begin + size));
        const Word first = begin / page_ * page_;
        return system_call(SYS_mprotect, first, whole_pages(begin + size) - first, PROT_READ | PROT_EXEC) ==
               0;
    }

    /// The pages stay executable meanwhile, and no function is called: they may be libc's.
    PatchOutcome lead_to(Word code, const SentPatch& patch) const {
        const Word place = bias_ + patch.head.address;
        const std::size_t size = patch.moved_size();
        auto* const bytes = reinterpret_cast<volatile char*>(place);
        if (!std::equal(bytes, bytes + size, patch.head.original.begin())) return PatchOutcome::other_code;
        PatchHead::Bytes jump = patch.head.replacement;
        const Fixup fixup = machine::patch_jump;
        fill_in(&jump[fixup.offset], place + fixup.offset, fixup, code + sizeof(CodeHead));

        const Word first = place / page_ * page_;
        const int open = PROT_READ | PROT_WRITE | PROT_EXEC;
        if (system_call(SYS_mprotect, first, whole_pages(place + size) - first, open) != 0)
            return PatchOutcome::forbidden;
        for (std::size_t index = 0; index < size; ++index) bytes[index] = jump[index];
        make_executable(place, size);
        return PatchOutcome::applied;
    }

    Word bias_;
    std::string_view file_;
    Word page_ = getauxval(AT_PAGESZ);
    Word lowest_ = UINT64_MAX;
    Word highest_ = 0;
    Word size_ = 0;
    std::size_t probes_ = 0;
};

/// Such a library is met before its constructors run; see inject/start.cpp. Any other is met only later.
bool announces_itself(const LinkedObject& object) {
    const std::optional<LinkedObject> runtime =
        LinkedObject::containing(reinterpret_cast<Word>(&patch_block));
    bool does = false;
    object.for_each_reference([&](const char* name, Word& word) {
        does = does || (std::string_view{name} == "__gmon_start__" && runtime && runtime->contains(word));
    });
    return does;
}

long ask_for_patches(const dl_phdr_info& info, const LinkedObject& object) {
    std::array<char, PATH_MAX> target;
    std::string_view path = *info.dlpi_name != '\0' ? info.dlpi_name : process_start().program();
    if (path.starts_with("/proc/self/")) {
        const long size = system_call(SYS_readlinkat, AT_FDCWD, path.data(), target.data(), target.size());
        path = {target.data(), static_cast<std::size_t>(std::max(size, 0L))};
    }
    return RankCall{rank_link(), RankRequest::patch}
        .add(WordTag::path, path)
        .add(WordTag::identity, object.elf().build_mark().view())
        .finish();
}

void patch_object(const dl_phdr_info& info, bool is_initial) {
    const LinkedObject object{info};
    const bool is_ours = object.contains(reinterpret_cast<Word>(&patch_block));
    const long file =
        is_ours || object.contains(getauxval(AT_SYSINFO_EHDR)) ? -1 : ask_for_patches(info, object);
    if (file < 0) return;
    const long size = system_call(SYS_lseek, file, 0, SEEK_END);
    const long bytes = system_call(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file, 0);
    system_call(SYS_close, file);
    if (bytes < 0) return;
    if (patch_block == nullptr) {
        patch_block = map_shared_block<PatchBlock>();
        tick_rate = measure_tick_rate();
    }
    if (patch_block != nullptr) {
        const ObjectPatcher patcher{object,
                                    {reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size)}};
        is_initial || announces_itself(object) ? patcher.apply()
                                               : patcher.refuse(PatchOutcome::may_be_running);
    }
    system_call(SYS_munmap, bytes, size);
}

/// The loader adds objects at the end of its list. The outer visit keeps that locked.
void patch_new_objects() {
    static constinit unsigned long long loads_patched = 0;
    for_each_object([](const dl_phdr_info& first) {
        const unsigned long long before = std::exchange(loads_patched, first.dlpi_adds);
        std::size_t left = 0;
        if (before == loads_patched) return false;
        for_each_object([&](const dl_phdr_info& /*info*/) { return ++left != 0; });
        for_each_object([&](const dl_phdr_info& info) {
            if (left-- <= loads_patched - before) patch_object(info, before == 0);
            return true;
        });
        return false;
    });
}

}  // namespace

void start_patches() {
    if (is_offered<PatchBlock>()) add_hooks({.objects_loaded = patch_new_objects});
}

}  // namespace mpiprof
