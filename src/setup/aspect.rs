//! The ways in which two setups can differ.

/// One respect in which two setups differ. Callers match on it without a wildcard, so that each of them has to
/// decide what a new one means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Aspect {
    Suite,
    PromptText,
    /// The prompt's id, version or file.
    PromptName,
    PromptRole,
    PromptTemplate,
    /// A file that the prompt's template includes, by the name that it has there.
    IncludedFile(String),
    /// Only one of the two has an agent that is written in Rust.
    Agent,
    /// The suite's `app`, or a file that it leads to.
    App,
    /// The provider, the model, or the way in which it is spoken to.
    Model,
    Parameter(String),
    /// Whether the model has to call tools, may call several at once, and has its calls run.
    ToolChoice,
    StructuredOutput,
    Interpolate,
    Trace,
    ToolDescription(String),
    Flow,
    Checks,
    /// The tools module, or a file that it leads to.
    Tools,
    /// How the tools are run: `toolRunner`, the variables that it allows, and the MCP servers.
    ToolSettings,
    /// A file that `dependsOn` matches.
    DeclaredFiles,
    /// The address of a model, or a header that is sent to it.
    Endpoint,
    /// Only one of the two takes its replies from recordings.
    Replay,
    Commit,
    /// Anything else that the config says about the suite, such as a provider's timeout. Reports do not record this.
    OtherSettings,
}

impl Aspect {
    /// What a sentence such as "the model changed" calls it.
    pub(crate) fn noun(&self) -> &'static str {
        match self {
            Self::Suite => "the suite",
            Self::PromptText | Self::PromptName => "the prompt",
            Self::PromptRole => "`promptRole`",
            Self::PromptTemplate => "`template`",
            Self::IncludedFile(_) => "a file that the prompt includes",
            Self::Agent => "the agent",
            Self::App => "the app",
            Self::Model => "the model",
            Self::Parameter(_) | Self::ToolChoice | Self::StructuredOutput | Self::Interpolate | Self::Trace => {
                "the parameters"
            }
            Self::Flow => "the flow",
            Self::Checks => "the checks",
            Self::Tools | Self::ToolDescription(_) => "the tools",
            Self::ToolSettings => "`toolRunner` or a variable that it allows",
            Self::DeclaredFiles => "a file in `dependsOn`",
            Self::Endpoint => "the provider's address or headers",
            Self::Replay => "`--replay`",
            Self::Commit => "the commit",
            Self::OtherSettings => "the config",
        }
    }
}
