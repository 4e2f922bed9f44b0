#include <fmt/core.h>

#include <filesystem>

#include "base/await.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/local_session.h"

namespace sandlot {
namespace {

Result<Language> LanguageOf(const RunOptions& options) {
  const std::string name =
      AsciiLower(options.language.empty() ? std::filesystem::path(options.file).extension().string()
                                          : options.language);
  if (name == "python" || name == ".py") return Language::kPython;
  if (name == "javascript" || name == ".js" || name == ".mjs" || name == ".cjs") {
    return Language::kJavaScript;
  }
  return Fail("name the file .py or .js, or give --language python or --language javascript");
}

Result<Field> ParseOutput(const std::string& argument) {
  const std::size_t equals = argument.rfind('=');
  const std::optional<FieldType> type = ParseFieldType(argument.substr(equals + 1));
  if (equals != std::string::npos && equals > 0 && type && IsUtf8(argument)) {
    return Field{.name = argument.substr(0, equals), .type = *type};
  }
  return Fail("--output takes NAME=TYPE, with one of the types " + FieldTypeNames());
}

// A file must be declared, and then so must all the others.
Field FieldFor(const LocalSession::Input& input) {
  using enum FieldType;
  constexpr std::array kTypeOfKind{kString, kBoolean, kNumber, kString, kArray, kObject};
  return {.name = input.name,
          .type = input.is_file ? kFile : kTypeOfKind.at(std::to_underlying(input.value.kind())),
          .default_value = Json()};
}

Result<> AddInputs(LocalSession& session, const RunOptions& options, RunRequest& request) {
  JsonWriter inputs;
  inputs.BeginObject();
  for (const std::string& argument : options.inputs) {
    const LocalSession::Input input = TRY(session.ReadInput(argument));
    inputs.Member(input.name, input.value);
    std::erase_if(request.input_fields,
                  [&](const Field& field) { return field.name == input.name; });
    request.input_fields.push_back(FieldFor(input));
  }
  request.inputs = inputs.EndObject().TakeJson();
  return {};
}

}  // namespace

Result<int> RunCommand(const Settings& settings, const RunOptions& options, const Output& output) {
  RunRequest request{.has_network = options.network == "public", .secrets = options.secrets};
  request.code = TRY(ReadTextFile(options.file));
  request.language = TRY(LanguageOf(options));
  for (const std::string& output : options.outputs)
    request.output_fields.push_back(TRY(ParseOutput(output)));
  if (options.timeout_seconds) request.timeout = Seconds(*options.timeout_seconds);

  const auto session = TRY(LocalSession::Start(settings, options.out_dir));
  TRY(AddInputs(*session, options, request));
  TRY(session->AddSecrets(request.secrets));
  TRY(session->DropPrivileges());
  const RunReport report = TRY(Await<RunReport>(session->loop(), [&](RunService::Done done) {
    return session->runs().Submit(std::move(request), std::move(done));
  }));
  if (!output.is_json()) PrintTraces(report, options.file);
  const Json result = session->Collect(report, options.file, "");
  TRY(session->Finish());
  if (!report.outcome) return output.Finish(result, "", kWorkFailed);
  return output.Finish(result, fmt::format("{}\n", result["outputs"].text()));
}

}  // namespace sandlot
