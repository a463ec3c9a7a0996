#include "wrappers/loader/loader_setup.hpp"

#include <gnu/libc-version.h>
#include <unistd.h>

#include <cstring>

#include "wrappers/inject/loads/load_log.hpp"
#include "wrappers/inject/runtime/freestanding/system_call.hpp"
#include "wrappers/loader/library_file.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

std::string own_library(const LoaderContext& context, const char* name) {
    const std::filesystem::path file = context.library_folder / name;
    if (access(file.c_str(), R_OK) != 0) {
        throw Error{
            {.what = "mpiprof's own " + file.string() + " is missing",
             .remedy = "install lib/mpiprof beside bin on every host, or name it with --remote-prefix=DIR"}};
    }
    return listable_path(file);
}

void refuse_wrong_forced_files(const LoaderPlan& plan) {
    const std::vector<Problem> problems = check_forced_files(plan);
    if (!problems.empty()) throw Error{problems.front(), exit_status::cannot_start};
}

std::string listable_preloads(const LoaderContext& context, bool redirect_dlopen) {
    std::vector<std::string> preloads{own_library(context, runtime_name)};
    if (redirect_dlopen) preloads.push_back(own_library(context, dlopen_redirector_name));
    return join(preloads, ":");
}

/// Of a program that nothing of mpiprof can enter, the file at least is known.
void record_program_file(const LoaderContext& context) {
    const RawMapping mapping{context.program.c_str()};
    RecordWriter writer;
    writer.begin(context.rank_folder.native(), "process", 0)
        .key("image")
        .text(real_path(context.program))
        .text("file");
    write_load(writer, ElfView::of_file(mapping.bytes()), "", context.program.c_str());
    writer.key("started").number(1).save();
}

Problem describe_closed_program(ProgramKind kind, const std::string& program) {
    if (kind == ProgramKind::statically_linked) {
        return {.what = program + " is statically linked: its loads and MPI calls cannot be recorded",
                .remedy = "to see or force libraries, link it without -static"};
    }
    return {.what = program +
                    " is setuid, setgid or has capabilities: its loads and MPI calls cannot be recorded",
            .cause = "the loader ignores LD_LIBRARY_PATH, LD_PRELOAD and LD_AUDIT for such a program",
            .remedy = "run a plain copy: cp " + shell_quote(program) + " plain-copy"};
}

/// Warns of a static or privileged program, or refuses it where the plan cannot be kept.
std::vector<Problem> check_program(const LoaderPlan& plan, const LoaderContext& context) {
    const ProgramKind kind = inspect_program(context.program).kind;
    if (kind != ProgramKind::statically_linked && kind != ProgramKind::privileged) return {};
    const Problem closed = describe_closed_program(kind, context.program);
    const auto refusal = [&closed](std::string what) {
        return Error{{std::move(what), closed.what, closed.remedy}, exit_status::cannot_start};
    };
    if (plan.stop_before_main) throw refusal("--no-run cannot stop this program, so it was not started");
    if (!plan.forced.empty()) {
        const std::vector<ForcedLibrary> needed = forced_dependencies(plan, context.program, Environment{});
        if (!needed.empty()) throw refusal(needed.front().path + " cannot be forced");
    }
    record_program_file(context);
    return {closed};
}

const char* stop_rule(const std::filesystem::path& program) {
    const bool is_the_application = inspect_program(program).kind == ProgramKind::dynamic &&
                                    !starts_other_programs(base_name(real_path(program)));
    return is_the_application ? stop_at_once : stop_behind_script;
}

}  // namespace

bool audits_well(const std::string& glibc_version) {
    return strverscmp(glibc_version.c_str(), "2.35") >= 0;
}

void add_auditor(const std::string& auditor, Environment& environment) {
    environment.prepend("LD_AUDIT", auditor);
    // The auditor asks for more where the program needs it. A size that the user chose comes later, and wins.
    environment.prepend("GLIBC_TUNABLES", static_tls_tunable + std::to_string(static_tls_reserve));
}

void add_preloads(const std::string& libraries, Environment& environment) {
    environment.prepend("LD_PRELOAD", libraries);
    // AddressSanitizer refuses to start behind any preload, although these interpose no allocator.
    environment.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

std::vector<Problem> prepare_loader(const LoaderPlan& plan, const LoaderContext& context,
                                    Environment& environment) {
    refuse_wrong_forced_files(plan);
    std::vector<Problem> warnings = check_program(plan, context);

    LoaderRecord record = forward_variables(plan, environment);
    record.audited = plan.audit && audits_well(gnu_get_libc_version());
    record.forcing = forcing_requests(plan);
    write_loader_record(context.rank_folder, record);

    const bool forces = !plan.forced.empty();
    if (record.audited) add_auditor(own_library(context, auditor_name), environment);
    if (forces) environment.set(forcing_variable, "1");
    if (forces && record.audited) force_with_auditor(plan, context);
    if (forces && !record.audited) force_without_auditor(plan, context, environment);
    add_preloads(listable_preloads(context, forces && !record.audited), environment);

    environment.set(rank_folder_variable, std::filesystem::absolute(context.rank_folder).string());
    if (plan.stop_before_main) environment.set(stop_variable, stop_rule(context.program));
    return warnings;
}

}  // namespace mpiprof
