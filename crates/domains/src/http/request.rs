//! The arguments of `http.query`, and the request that they describe.

use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use natron_engine::Context;
use natron_host::http::{ClientCertificate, Request};
use natron_model::{CallError, CallResult, Keywords, OneOrMany, TemplatePlace, TextTemplate, arguments};
use natron_value::{Map, Value, json, yaml};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const FORM: &str = "application/x-www-form-urlencoded";

arguments! {
    /// Sends an HTTP request, and gives the answer's `body`. A failure gives `error` instead of stopping the caller.
    #[unsupported(cookies, cookie_jar, cookie_format, persist_session, session_cookie_jar, headers_out, stream, handle)]
    #[secret(auth)]
    #[nature(varies, serves_states)]
    pub struct Query for "http.query" {
        /// The URL.
        url: String,
        /// The method.
        method: String = "GET",
        /// Values for the query string.
        params: Option<Map>,
        /// The body: text, or a mapping to send as a form.
        data: Option<Value>,
        /// Request headers.
        header_dict: Option<Map>,
        /// Request headers, each as `Name: value`.
        header_list: Option<Vec<String>>,
        /// The user for basic authentication.
        username: Option<String>,
        /// That user's password.
        password: Option<String>,
        /// Adds the parsed body, as `dict`.
        decode: bool = false,
        /// `json`, `yaml`, `xml` or `plain`. `auto` goes by the content type.
        decode_type: String = "auto",
        /// Adds the `status` code.
        status: bool = false,
        /// Adds the answer's `headers`.
        headers: bool = false,
        /// Adds the body again, as `text`.
        text: bool = false,
        /// Whether the body is text and not bytes, if it is UTF-8 or in the `charset` that the server names.
        decode_body: bool = true,
        /// Whether a status of 400 or more is an `error`.
        raise_error: bool = true,
        /// Whether to check an HTTPS server's certificate.
        verify_ssl: bool = true,
        /// A file of the certificates to trust, in place of the setting `ca_bundle` or the system's.
        ca_bundle: Option<PathBuf>,
        /// How long the whole exchange may take.
        timeout: Duration = 3600,
        /// A client certificate: one PEM file with its key, or a list of the two files.
        cert: OneOrMany<PathBuf>,
        /// A user and a password, in place of `username` and `password`.
        auth: OneOrMany<String>,
        /// The `User-Agent` header.
        agent: Option<String>,
        /// A file to send, in place of `data`.
        data_file: Option<String>,
        /// Whether to render that file first.
        data_render: bool = false,
        /// Its renderers, of `jinja`, `yaml` and `json`.
        data_renderer: String = "jinja|yaml",
        /// A file of request headers.
        header_file: Option<String>,
        /// Whether to render that file first.
        header_render: bool = false,
        /// Its renderers.
        header_renderer: String = "jinja|yaml",
        /// Variables for those templates.
        template_dict: Option<Map>,
        /// Whether to send the body as a field of a multipart form.
        formdata: bool = false,
        /// That field's name.
        formdata_fieldname: Option<String>,
        /// The name of the file that it stands for.
        formdata_filename: Option<String>,
        /// A file to write the answer's body to.
        text_out: Option<PathBuf>,
        /// Likewise, if `decode` is set.
        decode_out: Option<PathBuf>,
        /// Whether to send nothing, or else to `test_url`.
        test: bool = false,
        /// Where a test sends the request.
        test_url: Option<String>,
        /// Settings to use in place of the minion's, such as `proxy_host`.
        opts: Option<Map>,
        /// Has no effect: the port is the URL's.
        _port: Option<Value>,
        /// Has no effect.
        _node: Option<String>,
        /// With `requests`, a list in `params` or `data` repeats its field, and only a mapping is typed as a form.
        backend: Option<String>,
        /// Has no effect: requests are never logged.
        _hide_fields: Option<Value>,
        /// Have no effect, as in Salt.
        _others: Keywords,
    }
}

impl Query {
    /// Salt's two HTTP clients encode some requests differently.
    fn follows_requests(&self) -> bool {
        self.backend.as_deref() == Some("requests")
    }

    /// Encodes fields for a query string or a form.
    fn form(&self, fields: &Map) -> String {
        let escaped = |value: &Value| utf8_percent_encode(&value.to_string(), RESERVED).to_string().replace("%20", "+");
        let mut pairs = Vec::new();
        for (name, value) in fields {
            let values: Vec<&Value> = if self.follows_requests() {
                value.one_or_many().iter().filter(|item| !item.is_null()).collect()
            } else {
                vec![value]
            };
            pairs.extend(values.into_iter().map(|item| format!("{}={}", escaped(name), escaped(item))));
        }
        pairs.join("&")
    }

    /// `url` is the argument, or in a test `test_url`.
    pub fn request(&self, context: &Context, url: &str) -> CallResult<Request> {
        let mut opts = context.minion.opts();
        opts.update(&self.opts.clone().unwrap_or_default());
        let mut request = Request::new(&self.method, url, &opts);
        request.ca_bundle = self.ca_bundle.clone().or(request.ca_bundle);
        request.verify_tls = self.verify_ssl;
        request.timeout = Some(self.timeout);
        request.client_certificate = match &self.cert.0[..] {
            [] => None,
            [both] => Some(ClientCertificate { chain: both.clone(), key: both.clone() }),
            [chain, key] => Some(ClientCertificate { chain: chain.clone(), key: key.clone() }),
            _ => return Err(CallError::arguments("http.query: 'cert' is one file, or a certificate and its key")),
        };
        if let Some(params) = self.params.as_ref().filter(|params| !params.is_empty()) {
            request.url.push(if url.contains('?') { '&' } else { '?' });
            request.url += &self.form(params);
        }
        request.headers = self.request_headers(context)?;
        let mut content_type = None;
        if let Some((body, own_type)) = self.body(context)? {
            request.body = Some(body);
            content_type = own_type;
        }
        if self.method.eq_ignore_ascii_case("POST") && !self.follows_requests() {
            content_type = content_type.or_else(|| Some(FORM.to_owned()));
        }
        if let Some(content_type) = content_type
            && !request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"))
        {
            request.headers.push(("Content-Type".into(), content_type));
        }
        Ok(request)
    }

    fn request_headers(&self, context: &Context) -> CallResult<Vec<(String, String)>> {
        let mut named = self.header_dict.clone().unwrap_or_default();
        let mut lines = self.header_list.clone().unwrap_or_default();
        if let Some(path) = &self.header_file {
            match self.load(context, path, self.header_render.then_some(&self.header_renderer))? {
                Value::Map(headers) => named = headers,
                text => lines = text.to_string().lines().map(str::to_owned).collect(),
            }
        }
        let mut headers: Vec<_> = named.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        for (name, value) in lines.iter().filter_map(|line| line.split_once(':')) {
            headers.push((name.trim().into(), value.trim().into()));
        }
        let login = match (&self.auth.0[..], &self.username, &self.password) {
            ([user, password], ..) | ([], Some(user), Some(password)) => Some(format!("{user}:{password}")),
            // Some services take a key as the user.
            ([], Some(user), None) => Some(format!("{user}:")),
            ([], ..) => None,
            _ => return Err(CallError::arguments("http.query: 'auth' is a list of a user and a password")),
        };
        let encoded = login.map(|login| base64::engine::general_purpose::STANDARD.encode(login));
        headers.extend(encoded.map(|encoded| ("Authorization".into(), format!("Basic {encoded}"))));
        headers.extend(self.agent.clone().map(|agent| ("User-Agent".into(), agent)));
        Ok(last_of_each_name(headers))
    }

    /// The body, with its content type if it is a form.
    fn body(&self, context: &Context) -> CallResult<Option<(Vec<u8>, Option<String>)>> {
        let data = match (&self.data_file, &self.data) {
            (Some(path), _) => self.load(context, path, self.data_render.then_some(&self.data_renderer))?,
            (None, Some(data)) => data.clone(),
            (None, None) => return Ok(None),
        };
        let own_type = data.as_map().is_some().then(|| FORM.to_owned());
        let content = match data {
            Value::Bytes(bytes) => bytes,
            Value::Map(fields) => self.form(&fields).into_bytes(),
            other => other.to_string().into_bytes(),
        };
        if !self.formdata {
            return Ok(Some((content, own_type)));
        }
        let Some(field) = &self.formdata_fieldname else {
            return Err(CallError::arguments("formdata_fieldname is required when formdata=True"));
        };
        let quoted = |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let mut disposition = format!("form-data; name=\"{}\"", quoted(field));
        disposition.extend(self.formdata_filename.iter().map(|name| format!("; filename=\"{}\"", quoted(name))));
        let boundary = format!("{:032x}", fastrand::u128(..));
        let start = format!("--{boundary}\r\nContent-Disposition: {disposition}\r\n\r\n");
        let end = format!("\r\n--{boundary}--\r\n");
        let body = [start.as_bytes(), &content, end.as_bytes()].concat();
        Ok(Some((body, Some(format!("multipart/form-data; boundary={boundary}")))))
    }

    /// Reads a file of this machine, and passes it through the renderers, if there are any.
    fn load(&self, context: &Context, path: &str, renderers: Option<&String>) -> CallResult<Value> {
        let content = context.host.read(path)?;
        let content = content.ok_or_else(|| CallError::failed(format!("{path}: No such file or directory")))?;
        let Some(renderers) = renderers else {
            return Ok(String::from_utf8(content).map_or_else(|error| Value::Bytes(error.into_bytes()), Value::Str));
        };
        let mut data = Value::Str(natron_value::decode_text(content).map_err(|error| at(path, error))?);
        for renderer in renderers.split('|').map(str::trim) {
            let source = data.to_string();
            data = match renderer {
                "jinja" => {
                    let place = TemplatePlace::Elsewhere(path.to_owned());
                    let variables = self.template_dict.clone().unwrap_or_default();
                    let template = TextTemplate { source, environment: "base".to_owned(), place, context: variables };
                    context.minion.render(template)?.into()
                }
                "yaml" => yaml::load(&source).map_err(|error| at(path, error))?,
                "json" => json::load(&source).map_err(|error| at(path, error))?,
                other => {
                    return Err(CallError::arguments(format!("http.query: Natron has no renderer '{other}' here")));
                }
            };
        }
        Ok(data)
    }
}

fn last_of_each_name(headers: Vec<(String, String)>) -> Vec<(String, String)> {
    let mut kept: Vec<(String, String)> = Vec::new();
    for (name, value) in headers {
        kept.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(&name));
        kept.push((name, value));
    }
    kept
}

fn at(path: &str, error: impl std::fmt::Display) -> CallError {
    CallError::failed(format!("{path}: {error}"))
}
