#include "resolver/analysis/libraries/listing.hpp"
#include "resolver/report/json.hpp"

namespace mpiprof {
namespace {

Json library_json(const LibraryCensus& census, const LibraryRow& row) {
    const LoadedObject& object = *row.object;
    Json json{{"soname", row.soname},
              {"path", object.module.path},
              {"build_id", or_null(object.module.build_id)},
              {"found_by", or_null(rule_name(object.found_by.rule))},
              {"tag_of", or_null(object.found_by.tag_owner)},
              {"debug", or_null(row.debug)},
              {"ranks", object.ranks},
              {"hosts", hosts_of(census, object.ranks)}};
    if (object.found_by.inferred) json["inferred"] = true;
    return json;
}

Json providers_json(const LibraryListing& listing, const SymbolProviders& providers) {
    Json shadowed = Json::array();
    for (std::size_t i = 1; i < providers.objects.size(); ++i)
        shadowed.push_back(providers.objects[i]->module.path);
    return {{"name", *listing.request.symbol},
            {"provider", providers.objects.front()->module.path},
            {"shadows", shadowed},
            {"ranks", providers.ranks},
            {"hosts", hosts_of(*listing.census, providers.ranks)}};
}

}  // namespace

std::string listing_json(const LibraryListing& listing) {
    Json document{{"schema", 1}, {"libraries", Json::array()}};
    for (const LibraryRow& row : listing.rows)
        document["libraries"].push_back(library_json(*listing.census, row));
    if (listing.request.symbol) document["symbols"] = Json::array();
    for (const SymbolProviders& providers : listing.providers)
        document["symbols"].push_back(providers_json(listing, providers));
    document["warnings"] = warnings_json(listing.warnings);
    return format_json(document);
}

}  // namespace mpiprof
