/* nlohmann's JSON library parses, edits and prints, and throws on every third document. */

#include <nlohmann/json.hpp>

static const char *const DOCUMENTS[] = {
    R"({"name": "pump", "limits": [1.5, 20, -3e4], "state": {"on": true, "note": "caf\u00e9"}})",
    R"({"name": "valve", "limits": [0.25], "state": {"on": false, "note": null}})",
    R"({"name": "fan", "limits": [1, 2, })",
};

__attribute__((noipa)) static bool survives_round_trip(const char *text)
{
    nlohmann::json device = nlohmann::json::parse(text);
    device["limits"].push_back(device.at("name").get<std::string>().size());
    return nlohmann::json::parse(device.dump(2)) == device;
}

int main()
{
    for (;;) {
        unsigned sound = 0, refused = 0;
        for (const char *text : DOCUMENTS) {
            try {
                sound += survives_round_trip(text);
            } catch (const nlohmann::json::parse_error &) {
                refused++;
            }
        }
        if (sound != 2 || refused != 1)
            __builtin_trap();
    }
}
