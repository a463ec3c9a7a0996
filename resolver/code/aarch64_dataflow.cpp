// Reads the dataflow of an AArch64 instruction from its text, whose operands are regular.
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string>

#include "resolver/code/operations.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

using Operands = std::span<const std::string_view>;

/// "x3", "w3", "sp", "d7", "v7.2d"
std::optional<Register> aarch64_register(std::string_view word) {
    if (word == "sp") return 31;
    if (word.empty()) return std::nullopt;
    const std::optional<Register> number = parse_integer<Register>(word.substr(1, word.find('.') - 1));
    if (!number || *number > 31) return std::nullopt;
    if (word.front() == 'x' || word.front() == 'w') return number;
    return std::string_view{"vqdshb"}.find(word.front()) != std::string_view::npos
               ? std::optional{static_cast<Register>(first_vector_register + *number)}
               : std::nullopt;
}

/// The parts of "[x1, x2, lsl #3]!" or "{v0.2d, v1.2d}".
std::vector<std::string_view> inner_operands(std::string_view operand) {
    if (!starts_with_any(operand, {"[", "{"})) return {operand};
    std::vector<std::string_view> parts = split(operand.substr(1, operand.find_first_of("]}") - 1), ',');
    for (std::string_view& part : parts)
        part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    return parts;
}

RegisterSet registers_in(Operands operands) {
    RegisterSet registers;
    for (const std::string_view operand : operands) {
        for (const std::string_view part : inner_operands(operand)) {
            if (const auto number = aarch64_register(part)) registers.set(*number);
        }
    }
    return registers;
}

/// Of "#-0x10" or "lsl #3"; 0 where it has none.
std::int64_t immediate_in(std::string_view operand) {
    const std::size_t mark = operand.find('#');
    return mark == std::string_view::npos
               ? 0
               : std::strtoll(std::string{operand.substr(mark + 1)}.c_str(), nullptr, 0);
}

/// Of "x1, #8" or "x1, w2, sxtw #3". The second operand counts with `sign`.
std::optional<LinearSum> sum_of(Operands operands, std::int64_t sign = 1) {
    LinearSum sum;
    if (operands.size() > 2 && !starts_with_any(operands[2], {"lsl", "sxt", "uxt"})) return std::nullopt;
    for (std::size_t place = 0; place < std::min<std::size_t>(operands.size(), 2); ++place) {
        const std::int64_t shift = place == 1 && operands.size() > 2 ? immediate_in(operands[2]) & 31 : 0;
        const std::int64_t factor = (place == 1 ? sign : 1) * (std::int64_t{1} << shift);
        const std::optional<Register> number = aarch64_register(operands[place]);
        if (number >= first_vector_register) return std::nullopt;
        if (number) sum.terms[place] = {*number, factor};
        if (!number) sum.constant += factor * static_cast<std::int32_t>(immediate_in(operands[place]));
    }
    return sum;
}

void add_aarch64_access(Dataflow& flow, const Statement& statement, std::size_t place) {
    const Operands operands{statement.operands};
    const std::vector<std::string_view> parts = inner_operands(operands[place]);
    flow.address = sum_of(parts);
    flow.loads = statement.starts_with({"ld"});
    flow.stores = statement.starts_with({"st"});
    (flow.loads ? flow.writes : flow.reads) = registers_in(operands.first(place));

    const bool steps_after = place + 1 < operands.size();
    const std::optional<LinearSum> stepped =
        steps_after ? sum_of(std::array{parts.front(), operands[place + 1]}) : flow.address;
    const std::optional<Register> base = aarch64_register(parts.front());
    if ((!steps_after && !operands[place].ends_with('!')) || !stepped || !base) return;
    flow.result = base;
    flow.sum = *stepped;
    flow.writes.set(*base);
}

void add_aarch64_sum(Dataflow& flow, const Statement& statement) {
    const Operands inputs = Operands{statement.operands}.subspan(1);
    const std::optional<Register> result = aarch64_register(statement.operands.front());
    if (!result || *result >= first_vector_register || inputs.empty()) return;
    std::optional<LinearSum> sum;
    if (statement.is({"add", "adds", "mov", "sxtw"})) sum = sum_of(inputs);
    if (statement.is({"sub", "subs"})) sum = sum_of(inputs, -1);
    if (statement.is({"lsl", "sbfiz"}) && inputs.size() > 1 && inputs[1].starts_with('#')) {
        sum = sum_of(inputs.first(1));
        if (sum) sum->terms[0].factor <<= immediate_in(inputs[1]) & 31;
    }
    flow.multiplies = statement.is({"mul", "smull", "umull"});
    if (sum) flow.result = result;
    flow.sum = sum.value_or(LinearSum{});
}

}  // namespace

Dataflow aarch64_dataflow(const Statement& statement) {
    Dataflow flow;
    const Operands operands{statement.operands};
    flow.reads[flags_register] =
        statement.starts_with({"b.", "cs", "cinc", "cinv", "cneg", "fcsel", "ccm", "fccm", "adc", "sbc"});
    if (statement.is({"bl", "blr"})) {
        constexpr std::size_t first_kept = 19;
        flow.writes = (RegisterSet{}.set() << first_vector_register) | RegisterSet{(1U << first_kept) - 1};
    }
    const auto memory =
        std::ranges::find_if(operands, [](std::string_view one) { return one.starts_with('['); });
    if (memory != operands.end()) {
        add_aarch64_access(flow, statement, static_cast<std::size_t>(memory - operands.begin()));
        return flow;
    }
    const bool compares =
        statement.is({"cmp", "cmn", "tst", "fcmp", "fcmpe", "ccmp", "ccmn", "fccmp", "fccmpe"});
    if (compares || statement.is({"adds", "subs", "ands", "bics", "negs"})) flow.writes.set(flags_register);
    if (operands.empty() || compares ||
        statement.is({"b", "bl", "br", "blr", "cbz", "cbnz", "tbz", "tbnz"})) {
        flow.reads |= registers_in(operands);
        return flow;
    }
    const bool merges =
        operands.front().ends_with(']') ||
        statement.is({"fmla", "fmls", "mla", "mls", "movk", "bfi", "bfxil", "bsl", "bit", "bif"});
    flow.writes |= registers_in(operands.first(1));
    flow.reads |= registers_in(operands.subspan(merges ? 0 : 1));
    add_aarch64_sum(flow, statement);
    return flow;
}

}  // namespace mpiprof
