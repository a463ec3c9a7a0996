#include "wrappers/rundir/sealed_variables.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <functional>

#include "wrappers/rundir/base64.hpp"

namespace mpiprof {
namespace {

std::filesystem::path key_path(const std::filesystem::path& folder) {
    return folder / "env.key";
}

std::string random_bytes(std::size_t count) {
    constexpr std::size_t most_at_once = 256;
    std::string bytes(count, '\0');
    for (std::size_t done = 0; done < count; done += most_at_once) {
        if (getentropy(&bytes[done], std::min(most_at_once, count - done)) != 0) {
            throw Error{{.what = "the kernel gives no random numbers: " + system_message(errno)}};
        }
    }
    return bytes;
}

/// Seals and unseals alike.
std::string under_pad(std::string bytes, const std::string& pad) {
    std::ranges::transform(bytes, pad, bytes.begin(), std::bit_xor<char>{});
    return bytes;
}

/// Nothing for a key that is missing, cut short, or another job's.
std::optional<std::vector<std::string>> open_with(const std::string& key, const SealedVariables& sealed) {
    const std::string pad = from_base64(key);
    if (pad.size() != sealed.bytes.size()) return std::nullopt;
    const Record record = parse_record(under_pad(sealed.bytes, pad));
    if (record.find("variables") == nullptr) return std::nullopt;
    return record.texts("variables");
}

std::string take_from_environment(const std::string& name) {
    const char* const found = std::getenv(name.c_str());
    std::string value = found != nullptr ? found : "";
    unsetenv(name.c_str());
    return value;
}

/// The launcher may have passed the variable on by itself. Its first copy lies on this process's stack, which
/// perf can sample in the child just before that becomes the program.
void move_off_stack(const std::string& name) {
    char* const first_copy = std::getenv(name.c_str());
    if (first_copy == nullptr) return;
    const std::string value = first_copy;
    setenv(name.c_str(), value.c_str(), 1);
    if (std::getenv(name.c_str()) != first_copy) std::fill_n(first_copy, value.size(), '*');
}

Error missing_key(const Plan& plan) {
    const std::string& variable = plan.sealed.key_variable;
    return Error{
        {.what = "the values of --env did not reach this host",
         .cause = "they are kept out of the ranks' arguments, so they need a shared run directory, or a "
                  "launcher that passes its environment on",
         .remedy = "choose a folder that all hosts share, with -o DIR" +
                   (variable.empty() ? "" : "\nor have the launcher pass on the variable " + variable)}};
}

}  // namespace

std::string seal_variables(Plan& plan, std::string key_variable) {
    if (plan.loader.variables.empty()) return "";
    const std::string text = format_record({{{"variables", plan.loader.variables}}});
    const std::string pad = random_bytes(text.size());
    plan.sealed = {under_pad(text, pad), std::move(key_variable)};
    return to_base64(pad);
}

std::string unseal_variables(Plan& plan, const std::filesystem::path& key_folder) {
    if (plan.sealed.bytes.empty()) return "";
    std::string key = take_from_environment(plan.sealed.key_variable);
    if (!open_with(key, plan.sealed)) key = read_record(key_path(key_folder)).value_or(Record{}).text("key");
    auto variables = open_with(key, plan.sealed);
    if (!variables) throw missing_key(plan);
    plan.loader.variables = std::move(*variables);
    for (const std::string& entry : plan.loader.variables) move_off_stack(entry.substr(0, entry.find('=')));
    return key;
}

KeyFile::KeyFile(const std::filesystem::path& folder, const std::string& key) {
    if (key.empty()) return;
    path_ = key_path(folder);
    write_record(path_, {{{"key", {key}}}});
}

KeyFile::~KeyFile() {
    if (!path_.empty()) unlink(path_.c_str());
}

}  // namespace mpiprof
