// The JSON layer, and what reads requests with it: field types, runs, flows and calls.

#include "base/json.h"

#include "api/ide/rpc.h"
#include "api/native/run_json.h"
#include "base/crypto.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "workspace/calls.h"

namespace sandlot::fuzz {
namespace {

// Takes it apart to the last string, and writes it anew.
void Rewrite(const Json& value, JsonWriter& json, std::size_t depth_left) {
  if (value.is(Json::Kind::kString)) {
    json.Value(value.String());
  } else if (value.is(Json::Kind::kObject) || value.is(Json::Kind::kArray)) {
    const bool is_object = value.is(Json::Kind::kObject);
    Require(depth_left > 0);
    is_object ? json.BeginObject() : json.BeginArray();
    for (auto items = value.Items(); const auto item = items.Next();)
      Rewrite(item->value, is_object ? json.Key(item->name) : json, depth_left - 1);
    is_object ? json.EndObject() : json.EndArray();
  } else {
    json.Value(value);
  }
}

// Without its strings and spaces, by a reading that shares nothing with Json's.
std::string Skeleton(std::string_view text) {
  std::string skeleton;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (static_cast<unsigned char>(text[at]) > ' ') skeleton += text[at];
    if (text[at] != '"') continue;
    for (++at; text.at(at) != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  }
  return skeleton;
}

bool CheckDocument(std::string_view input) {
  constexpr std::size_t kDeepest = 8;
  const auto rewritten = [](const Json& value) {
    JsonWriter json;
    Rewrite(value, json, kDeepest);
    return json.Take();
  };
  const Result<Json> parsed = Json::Parse(std::string(input), kDeepest);
  if (!parsed) return false;
  const std::string once = rewritten(*parsed);
  Require(IsUtf8(input) && IsUtf8(once));
  Require(Skeleton(once) == Skeleton(WithoutByteOrderMark(input)));
  Require(rewritten(Json::Parse(once, kDeepest).value()) == once);
  return true;
}

bool CheckText(std::string_view input) {
  const std::string text = ToUtf8(input);
  Require(IsUtf8(text) && (text == input) == IsUtf8(input));
  Require(Json::Parse(std::string(Json::FromString(text).text()), 1).value().String() == text);
  const std::string_view half = std::string_view(text).substr(0, text.size() / 2);
  const std::string_view whole = half.substr(0, SizeOfWholeCharacters(half));
  Require(IsUtf8(whole) && half.size() - whole.size() < 4);
  Require(FirstCharacters(text, CountCharacters(whole)) == whole);
  return text == input;
}

bool CheckFieldTypes(std::string_view input) {
  const Json value = JsonIn(input);
  bool is_taken = false;
  for (int index = 0; index <= std::to_underlying(FieldType::kFile); ++index) {
    const auto type = static_cast<FieldType>(index);
    const Checked converted = ConvertValue(value, type, 8);
    const Checked exact = CheckValue(value, type);
    Require(!exact || (converted && converted->text() == exact->text()));
    if (!converted) continue;
    is_taken = true;
    const std::string_view text = converted->text();
    Require(CheckValue(JsonIn(text), type).value_or(Json()).text() == text);
    Require(text.size() <= (2 * input.size()) + 400);
    if (type == FieldType::kInteger && exact)
      Require(ParseNumber<double>(text) == ParseNumber<double>(value.text()));
  }
  return is_taken;
}

bool CheckRunOrFlow(std::string_view input) {
  const Result<RunRequest> run = ParseRunRequest(std::string(input), {}, {});
  const Result<Flow> flow = ParseFlow(std::string(input), {}, {});
  Require(!Is(run, ErrorKind::kInternal) && !Is(flow, ErrorKind::kInternal));
  if (run) {
    Require(run->code ==
            Json::FromTrustedText(std::string(WithoutByteOrderMark(input)))["code"].String());
    if (const Conforming bound = BindInputs(run->inputs, run->input_fields, 8, {})) {
      const Json again = Json::Parse(std::string(bound->text()), 200).value();
      for (const Field& field : run->input_fields)
        Require(again[field.name].is(Json::Kind::kNull) ||
                CheckValue(again[field.name], field.type));
    }
  }
  return run || flow;
}

// The call's name, its query, and its body.
bool CheckCall(std::string_view input) {
  constexpr std::array kNames{"exec", "terminal", "kill", "write", "move", "replace", "grep"};
  const std::string_view name = TakeLine(input);
  if (std::ranges::find(kNames, name) == kNames.end()) return false;
  const TextMembers query = DecodeForm(std::string(TakeLine(input)));
  const Result<Json> call = MakeCall({}, name, JsonIn(input), query);
  Require(!Is(call, ErrorKind::kInternal));
  if (!call) return false;
  const Json sent = Json::Parse(std::string(call->text()), 12).value();
  for (const char* member : {"path", "from", "to", "chat_directory"}) {
    const std::string path = "/" + sent[member].String() + "/";
    Require(!path.contains("/../") && !path.contains('\0'));
  }
  return true;
}

bool CheckEditorsRequest(std::string_view input) {
  const std::optional<ide::RpcRequest> request = ide::RpcRequest::Parse(std::string(input));
  if (!request) return false;
  Require(Json::Parse(std::string(request->id.text()), 16) && IsUtf8(request->method));
  if (request->params) Require(Json::Parse(std::string(request->params->text()), 16));
  if (request->content)
    Require(Base64(request->content->bytes) == JsonIn(input)["params"]["content"].String());
  return true;
}

}  // namespace

Target JsonTarget() {
  return {
      {"Document",
       CheckDocument,
       {R"( {"a\"":[-1.5e+300,true,false,null,{"}":"["}],"\\":"]\n\u00e9\ud83d\udc69\ud83d 漢"} )"}},
      {"Text", CheckText, {"a\"\\\n\1é漢👩"}},
      {"FieldTypes",
       CheckFieldTypes,
       {R"("2024-02-29 09:30:01,25+0800")", "-1200.0e-2", R"(" +007. ")", R"("-_\r\n8=")",
        R"("[{\"id\": \"f\"}]")", R"({"id":"f"})", R"(" True")"}},
      {"RunOrFlow",
       CheckRunOrFlow,
       {R"({"language":"python","code":"x","inputs":{"a":"1"},"timeout_seconds":1,"secrets":["S"],)"
        R"("input_fields":[{"name":"a","type":"integer","default":2,"source":"{{n.a}}"}]})",
        R"({"execution_id":1,"nodes":[{"id":"a","language":"javascript","code":"","retries":1,)"
        R"("network":"none","cloud":"own","output_fields":[{"name":"a","type":"file"}]}]})"}},
      {"Call",
       CheckCall,
       {"move\noverwrite=1&chat=a/b\n{\"from\":\"/workspace/./a\",\"to\":\"b//c\"}",
        "exec\nshell=s&language=sh\n{\"command\":\"\",\"environment\":{\"A\":\"b\"}}",
        "grep\npattern=a&exclude=b,c&limit=5", "write\npath=a&mode=644", "kill\nid=a&signal=INT"}},
      {"EditorsRequest",
       CheckEditorsRequest,
       {R"({"id":1,"method":"fs/write_file","params":{"path":"a","content":"YWI\/YQ=="}})"}},
  };
}

}  // namespace sandlot::fuzz
