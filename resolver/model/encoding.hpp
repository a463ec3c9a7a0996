// Turns the model into bytes and back, for the store of costs, a run's cache and mpiprof-merge's messages.
// Numbers are in base 128, a container follows its size, and a struct is all its fields in their order.
// Caches of every version depend on these rules, so they may only grow.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "resolver/bytes/cursor.hpp"
#include "resolver/model/fields.hpp"
#include "resolver/model/profile.hpp"
#include "resolver/model/short_list.hpp"

namespace mpiprof {

/// Moves the sign to the lowest bit, so that a small number of either sign takes few bytes.
inline std::uint64_t fold_sign(std::uint64_t number) {
    return number << 1 ^ -(number >> 63);
}

inline std::uint64_t unfold_sign(std::uint64_t folded) {
    return folded >> 1 ^ -(folded & 1);
}

inline void append_number(std::string& bytes, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
    bytes += static_cast<char>(number);
}

class Encoder {
public:
    template <class Value>
    void put(const Value& value) {
        if constexpr (NumberLike<Value>) {
            append_number(bytes, static_cast<std::uint64_t>(value));
        } else if constexpr (requires { value.begin(); }) {
            put(value.size());
            for (const auto& item : value) put(item);
        } else {
            for_each_field(value, [this](const auto& field) { this->put(field); });
        }
    }

    template <class Row>
    void put(const Id<Row>& id) {
        put(std::uint32_t{id.index + 1});  // none becomes 0
    }

    template <class Value>
    void put(const std::optional<Value>& value) {
        put(value.has_value());
        if (value) put(*value);
    }

    template <class First, class Second>
    void put(const std::pair<First, Second>& pair) {
        put(pair.first);
        put(pair.second);
    }

    void put(const std::string& text) {
        put(text.size());
        bytes += text;
    }

    void put(const StoredBytes& stored) { put(stored.read()); }

    void put(const RarelyReadBytes& stored) { put(stored.read()); }

    void put(const PointList& points) { put(points.bytes_); }

    void put(const Position& position) {
        put(position.index());
        std::visit([this](auto address) { this->put(address); }, position);
    }

    void put(std::monostate /*none*/) { put(0); }

    /// The costs may not fit into memory, so callers write them afterwards, one rank at a time.
    void put(const CostStore& /*costs*/) {}

    std::string bytes;
};

template <class Value>
std::string encode(const Value& value) {
    Encoder encoder;
    encoder.put(value);
    return std::move(encoder.bytes);
}

/// Throws MalformedInput. A false size cannot make it fill more memory than the bytes account for.
class Decoder {
public:
    explicit Decoder(Bytes bytes) : cursor_{bytes} {}

    std::size_t position() const { return cursor_.position(); }

    template <class Value>
    Value take() {
        Value value{};
        get(value);
        return value;
    }

    template <class Value>
    void get(Value& value) {
        if constexpr (NumberLike<Value>) {
            value = static_cast<Value>(cursor_.uleb128());
        } else {
            for_each_field(value, [this](auto& field) { this->get(field); });
        }
    }

    template <class Row>
    void get(Id<Row>& id) {
        id.index = take<std::uint32_t>() - 1;
    }

    template <class Value>
    void get(std::optional<Value>& value) {
        if (take<bool>()) value = take<Value>();
    }

    template <class First, class Second>
    void get(std::pair<First, Second>& pair) {
        get(pair.first);
        get(pair.second);
    }

    template <class Item>
    void get(std::vector<Item>& items) {
        auto count = take<std::size_t>();
        items.reserve(std::min(count, cursor_.remaining()));
        for (; count > 0; --count) get(items.emplace_back());
    }

    template <class Item>
    void get(ShortList<Item>& items) {
        for (auto count = take<std::size_t>(); count > 0; --count) items.push_back(take<Item>());
    }

    template <class Key, class Value, class Order>
    void get(std::map<Key, Value, Order>& entries) {
        for (auto count = take<std::size_t>(); count > 0; --count)
            entries.insert(take<std::pair<Key, Value>>());
    }

    template <class Item, std::size_t size>
    void get(std::array<Item, size>& items) {
        if (take<std::size_t>() != size) throw MalformedInput{"an array has another size"};
        for (Item& item : items) get(item);
    }

    template <class Row, class Value>
    void get(Table<Row, Value>& table) {
        for (auto count = take<std::size_t>(); count > 0; --count) table.add(take<Value>());
    }

    void get(std::string& text) { text = as_text(cursor_.take(take<std::size_t>())); }

    void get(StoredBytes& stored) { stored = StoredBytes{as_text(cursor_.take(take<std::size_t>()))}; }

    void get(RarelyReadBytes& stored) {
        stored = RarelyReadBytes{as_text(cursor_.take(take<std::size_t>()))};
    }

    void get(PointList& points) { get(points.bytes_); }

    void get(Position& position) {
        const auto kind = take<std::size_t>();
        const auto number = take<std::uint64_t>();
        for (const Position each :
             {Position{RuntimeAddress{number}}, {FileOffset{number}}, {ElfAddress{number}}}) {
            if (each.index() == kind) position = each;
        }
    }

    void get(CostStore& /*costs*/) {}

private:
    Cursor cursor_;
};

template <class Value>
Value decode(std::string_view bytes) {
    return Decoder{bytes_of(bytes)}.take<Value>();
}

}  // namespace mpiprof
