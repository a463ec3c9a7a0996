// Decides for each wished function whether it can take a probe, and writes the probe's code.
#include <algorithm>

#include "resolver/code/operations.hpp"
#include "resolver/patch/patch_site.hpp"
#include "resolver/patch/planner.hpp"
#include "resolver/patch/probe_names.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/library_kind.hpp"
#include "wrappers/unwind/conventions.hpp"

namespace mpiprof {
namespace {

/// These search on behalf of the file that their return address lies in.
bool asks_who_calls(std::string_view function) {
    return is_one_of(function, {"dlopen", "dlmopen", "dlsym", "dlvsym"});
}

/// A probed function may reach those by jumps alone, through any file. So they get probes too, which have no
/// name and only put the true return address back.
void add_loader_guards(std::vector<WishedFunction>& functions, const ElfFile& file) {
    if (library_kind(file.path()) != LibraryKind::libc && !file.dynamic_info().soname.starts_with("libdl.so"))
        return;
    for (const ElfSymbol& symbol : file.dynamic_symbols()) {
        const auto is_there = [&](const WishedFunction& other) {
            return other.range.begin == symbol.address;
        };
        if (symbol.section != 0 && asks_who_calls(symbol.name) && std::ranges::none_of(functions, is_there))
            functions.push_back({range_from(symbol.address, symbol.size), std::string{symbol.name}});
    }
}

void add_hook_call(CodeWriter& code, Architecture architecture) {
    if (architecture == Architecture::x86_64) {
        code.add_relative({0xff, 0x15}, code.label_at(offsetof(CodeHead, hook)));  // call *hook
        code.add({0xff, 0x64, 0x24, 0xf0});                                        // jmp *-16(%rsp)
    } else {
        code.add_plain(std::array<std::uint32_t, 3>{0x58ffff10,    // ldr x16, hook
                                                    0x10000051,    // adr x17, the moved instruction
                                                    0xd61f0200});  // br x16
    }
}

class ProbePlanner {
public:
    ProbePlanner(const ElfFile& file, std::span<const WishedFunction> functions)
        : file_{file}, sites_{file, site_addresses(functions)} {}

    PlannedProbe plan(const WishedFunction& function) const {
        PlannedProbe probe = function.probe;
        const ElfAddress entry = function.range.begin;
        const AddressRange range = function.range.size() != 0
                                       ? function.range
                                       : sites_.frames().range_at(entry).value_or(function.range);
        const std::vector<ListedInstruction> listing =
            list_code(architecture_, file_.bytes_at(range), range.begin);
        probe.remark = refuse_function(function, listing);
        if (!probe.remark.empty()) return probe;
        const PatchSite site = sites_.examine(site_address(entry), listing);
        probe.remark = site.refusal;
        if (!probe.remark.empty()) return probe;

        const bool only_counts =
            asks_who_calls(function.symbol) ||
            std::ranges::any_of(listing, [&](const auto& one) { return needs_return_address(one); });
        probe.remark = only_counts ? "it looks at its return address, so its calls are counted and not timed"
                                   : function.caveat;
        CodeWriter code{{.only_counts = only_counts,
                         .ignores_runtime = library_kind(file_.path()) == LibraryKind::libc &&
                                            !is_interposed(function.symbol)}};
        add_hook_call(code, architecture_);
        add_moved_code(code, site, architecture_);
        probe.patch = finish_patch(std::move(code), site, architecture_);
        return probe;
    }

private:
    /// The mark that allows indirect calls stays in its place.
    ElfAddress site_address(ElfAddress entry) const {
        constexpr std::string_view endbr64 = "\xf3\x0f\x1e\xfa";
        const bool is_marked = as_text(file_.bytes_at(range_from(entry, endbr64.size()))) == endbr64;
        return ElfAddress{value(entry) + (is_marked ? endbr64.size() : 0)};
    }

    std::vector<ElfAddress> site_addresses(std::span<const WishedFunction> functions) const {
        std::vector<ElfAddress> addresses;
        for (const WishedFunction& function : functions)
            addresses.push_back(site_address(function.range.begin));
        return addresses;
    }

    std::string refuse_function(const WishedFunction& function,
                                std::span<const ListedInstruction> listing) const {
        const ElfAddress entry = function.range.begin;
        if (function.symbol.empty()) return "the compiler has inlined every call of it";
        if (std::string refusal = refusal_of_file(file_); !refusal.empty()) return refusal;
        if (function.is_resolver)
            return "it only chooses among versions for each processor, which have names of their own";
        if (listing.empty()) return "nothing tells where it ends";

        const FrameAddressRule at_call = conventions_.entry_rules().frame_address;
        const std::optional<FrameRules> rules = sites_.frames().rules_at(entry);
        if (rules &&
            (rules->is_outermost() || rules->signal_frame || !rules->frame_address.expression.empty() ||
             rules->frame_address.base_register != at_call.base_register ||
             rules->frame_address.offset != at_call.offset))
            return "it is not entered by an ordinary call";
        const auto jumps_to_start = [&](const ListedInstruction& one) {
            return one.operation && one.operation->target >= entry &&
                   one.operation->target <= site_address(entry);
        };
        if (std::ranges::any_of(listing, jumps_to_start))
            return "a loop begins at its first instruction, so each iteration would count as a call";
        return "";
    }

    bool needs_return_address(const ListedInstruction& instruction) const {
        const std::string& text = instruction.text;
        if (architecture_ == Architecture::aarch64) return text.starts_with("mov") && text.ends_with(", x30");

        const std::size_t operand = std::min(text.find("ptr [rsp"), text.find("ptr [rbp"));
        if (operand == std::string::npos || text.starts_with("lock") ||
            text.find('*', operand) != std::string::npos)
            return false;
        std::string distance = text.substr(operand + std::string_view{"ptr [rsp"}.size());
        std::erase(distance, ' ');
        const bool by_rsp = text[operand + std::string_view{"ptr [r"}.size()] == 's';
        const FrameAddressRule frame = sites_.frames()
                                           .rules_at(instruction.range.begin)
                                           .value_or(conventions_.entry_rules())
                                           .frame_address;
        return frame.base_register == (by_rsp ? conventions_.stack_pointer : conventions_.frame_pointer) &&
               std::strtoll(distance.c_str(), nullptr, 0) ==
                   frame.offset - std::int64_t{sizeof(std::uint64_t)};
    }

    const ElfFile& file_;
    Architecture architecture_ = file_.architecture();
    const Conventions& conventions_ =
        architecture_ == Architecture::x86_64 ? x86_64_conventions : aarch64_conventions;
    PatchSites sites_;
};

}  // namespace

void plan_probes(ModulePlan& plan, const PatchWishes& wishes, const ModuleFiles& files,
                 const SymbolSearch& search) {
    std::vector<WishedFunction> functions = find_wished_functions(plan, wishes, files, search);
    add_loader_guards(functions, *files.code);
    if (functions.empty()) return;
    const ProbePlanner planner{*files.code, functions};
    for (const WishedFunction& function : functions) plan.probes.push_back(planner.plan(function));
}

}  // namespace mpiprof
