//! Holds the fake GitHub to GitHub's own OpenAPI description.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Map, Value, json};

static SPEC: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_slice(&std::fs::read(super::builds::cached("api.github.com.json")).unwrap()).unwrap()
});

type Schema = Arc<(Value, jsonschema::Validator)>;

/// One method on one path of the description.
pub struct Operation {
    pub method: String,
    pub template: &'static str,
}

impl Operation {
    fn spec(&self) -> &'static Value {
        let spec = &SPEC["paths"][self.template][&self.method];
        assert!(spec.is_object(), "GitHub has no {} {}", self.method, self.template);
        spec
    }

    pub fn check_request(&self, query: &HashMap<String, String>, body: &Value) {
        let parameters = self.spec()["parameters"].as_array().into_iter().flatten().map(follow);
        let known: Vec<_> = parameters.filter_map(|parameter| parameter["name"].as_str()).collect();
        // The description leaves out the cursor that GitHub's own links carry.
        let unknown = query.keys().find(|name| !known.contains(&name.as_str()) && *name != "after");
        assert!(unknown.is_none(), "{} takes no parameter {unknown:?}", self.template);
        if !body.is_null() {
            let schema = self.schema("request", &self.spec()["requestBody"]);
            schema
                .1
                .validate(body)
                .unwrap_or_else(|error| panic!("bad request to {}: {error}", self.template));
        }
    }

    /// `reply` with the required fields that it leaves out. Panics where it does not fit the description.
    pub fn complete_reply(&self, status: u16, reply: &Value, validate: bool) -> Value {
        let schema = self.schema(&status.to_string(), &self.spec()["responses"][status.to_string()]);
        let reply = complete(&schema.0, Some(reply));
        if validate {
            schema.1.validate(&reply).unwrap_or_else(|error| {
                panic!("bad reply from {} at {}: {error}", self.template, error.instance_path())
            });
        }
        reply
    }

    fn schema(&self, part: &str, holder: &'static Value) -> Schema {
        static SCHEMAS: LazyLock<Mutex<HashMap<String, Schema>>> = LazyLock::new(Mutex::default);
        let schema = &follow(holder)["content"]["application/json"]["schema"];
        assert!(schema.is_object(), "{} {} has no {part}", self.method, self.template);
        let mut schemas = SCHEMAS.lock().unwrap();
        let compile = || {
            let schema = as_json_schema(schema);
            let validator = jsonschema::draft4::new(&schema).unwrap();
            Arc::new((schema, validator))
        };
        schemas.entry(format!("{} {} {part}", self.method, self.template)).or_insert_with(compile).clone()
    }
}

fn follow(value: &Value) -> &Value {
    value["$ref"].as_str().map_or(value, |pointer| SPEC.pointer(&pointer[1..]).unwrap())
}

/// Inlines references, and says `nullable` as JSON Schema does.
fn as_json_schema(schema: &Value) -> Value {
    match follow(schema) {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| !["example", "examples"].contains(&key.as_str()));
            let inlined =
                Value::Object(kept.map(|(key, value)| (key.clone(), as_json_schema(value))).collect());
            if inlined["nullable"] == true {
                json!({ "anyOf": [{ "type": "null" }, inlined] })
            } else {
                inlined
            }
        }
        Value::Array(items) => items.iter().map(as_json_schema).collect(),
        other => other.clone(),
    }
}

fn complete(schema: &Value, given: Option<&Value>) -> Value {
    if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        let fits = |choice: &&Value| match given {
            Some(Value::Object(fields)) => {
                choice["type"] == "object" && fields.keys().all(|key| choice["properties"].get(key).is_some())
                    || choice.get("anyOf").is_some()
                    || choice.get("oneOf").is_some()
            }
            Some(Value::Array(_)) => choice["type"] == "array",
            _ => true,
        };
        return complete(
            choices.iter().find(fits).unwrap_or_else(|| panic!("nothing fits {given:?}")),
            given,
        );
    }
    match (given, schema["type"].as_str().unwrap_or("object")) {
        (Some(Value::Array(items)), _) => {
            items.iter().map(|item| complete(&schema["items"], Some(item))).collect()
        }
        (Some(Value::Object(_)) | None, "object") => {
            let mut fields = Map::new();
            for (key, value) in given.and_then(Value::as_object).into_iter().flatten() {
                let field = schema["properties"].get(key).or(schema.get("additionalProperties"));
                fields.insert(
                    key.clone(),
                    complete(field.unwrap_or_else(|| panic!("GitHub sends no field {key}")), Some(value)),
                );
            }
            for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                fields.entry(key).or_insert_with(|| complete(&schema["properties"][key], None));
            }
            Value::Object(fields)
        }
        (Some(given), _) => given.clone(),
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        (None, "string") if schema["format"] == "date-time" => json!("2020-01-01T00:00:00Z"),
        (None, "string") => json!("https://example.org/unused"),
        (None, "integer" | "number") => json!(1),
        (None, "boolean") => json!(false),
        (None, "array") => json!([]),
        (None, _) => Value::Null,
    }
}
