// Lets a feature keep its measurements as tallies, and still see them as a struct of its own:
//
//     struct Message { std::string peer; std::uint64_t count; std::uint64_t bytes; };
//     inline constexpr TallyKind<Message> message_tallies{"messages"};
//
//     add_tally(recording.rank, message_tallies, {"7", 1, 800});             // in the reader
//     for (const Message& message : tallies_of(rank, message_tallies)) ...   // in the analysis
//
// The struct's texts become the key and its numbers the values, in their order. It may hold one LocationId,
// and lists and structs of texts and numbers. Caches store tallies, so add new fields only at the end: an
// older tally leaves them at their defaults.
#pragma once

#include <algorithm>
#include <string_view>

#include "resolver/model/fields.hpp"
#include "resolver/model/rank.hpp"

namespace mpiprof {

template <class Item>
struct TallyKind {
    std::string_view name;
};

template <class Field>
void append_to_tally(Tally& tally, const Field& field) {
    if constexpr (std::same_as<Field, std::string>) {
        tally.key.push_back(field);
    } else if constexpr (std::same_as<Field, LocationId>) {
        tally.place = field;
    } else if constexpr (NumberLike<Field>) {
        tally.values.push_back(static_cast<std::int64_t>(field));
    } else if constexpr (requires { field.has_value(); }) {
        append_to_tally(tally, field.has_value());
        if (field) append_to_tally(tally, *field);
    } else if constexpr (requires { field.begin(); }) {
        if constexpr (requires { field.capacity(); }) append_to_tally(tally, field.size());
        for (const auto& item : field) append_to_tally(tally, item);
    } else {
        for_each_field(field, [&](const auto& inner) { append_to_tally(tally, inner); });
    }
}

/// Undoes append_to_tally.
struct TallyCursor {
    const Tally& tally;
    std::size_t texts_read = 0;
    std::size_t values_read = 0;

    template <class Value>
    Value take() {
        Value value{};
        get(value);
        return value;
    }

    template <class Field>
    void get(Field& field) {
        if constexpr (std::same_as<Field, std::string>) {
            if (texts_read < tally.key.size()) field = tally.key[texts_read++];
        } else if constexpr (std::same_as<Field, LocationId>) {
            field = tally.place;
        } else if constexpr (NumberLike<Field>) {
            if (values_read < tally.values.size()) field = static_cast<Field>(tally.values[values_read++]);
        } else if constexpr (requires { field.has_value(); }) {
            if (take<bool>()) get(field.emplace());
        } else if constexpr (requires { field.begin(); }) {
            if constexpr (requires { field.capacity(); })
                field.resize(std::min(take<std::size_t>(), tally.key.size() + tally.values.size()));
            for (auto& item : field) get(item);
        } else {
            for_each_field(field, [this](auto& inner) { this->get(inner); });
        }
    }
};

template <class Item>
Tally to_tally(const Item& item) {
    Tally tally;
    tally.values.reserve(sizeof item / sizeof(std::int64_t));  // NOLINT(bugprone-sizeof-expression): a guess
    append_to_tally(tally, item);
    return tally;
}

template <class Item>
Item from_tally(const Tally& tally) {
    return TallyCursor{tally}.take<Item>();
}

template <class Item>
void add_tally(Rank& rank, TallyKind<Item> kind, const std::type_identity_t<Item>& item) {
    rank.tallies[std::string{kind.name}].add(to_tally(item));
}

/// In the order in which they were added. Each call unpacks them anew.
template <class Item>
std::vector<Item> tallies_of(const Rank& rank, TallyKind<Item> kind) {
    std::vector<Item> items;
    const auto found = rank.tallies.find(kind.name);
    if (found == rank.tallies.end()) return items;
    found->second.for_each([&](const Tally& tally) { items.push_back(from_tally<Item>(tally)); });
    return items;
}

}  // namespace mpiprof
