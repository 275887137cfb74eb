//! Loads the tools of many suites without keeping a process for each.

use std::collections::HashMap;
use std::sync::Arc;

use crate::config::SuiteConfig;
use crate::error::{Diagnostics, Problem};
use crate::project::Project;
use crate::tool::ToolSet;

/// Tools are loaded before the first paid call, to find their mistakes. The workers of this many sets stay up for
/// the suites that run first. The others are ended at once, and start again when their suite runs.
pub(super) const SETS_KEPT_WARM: usize = 3;

/// Serves the suites of one project.
#[derive(Default)]
pub(super) struct ToolLoader {
    /// By the path of the tools module, for suites whose tools all come from it.
    modules: HashMap<String, LoadedModule>,
    sets_loaded: usize,
}

struct LoadedModule {
    tools: Arc<ToolSet>,
    warnings: Vec<Problem>,
}

impl ToolLoader {
    /// `Some(None)` is a suite without tools, and `None` one whose problems are in `found`.
    pub(super) async fn load(
        &mut self,
        project: &Project,
        suite: &SuiteConfig,
        found: &mut Diagnostics,
    ) -> Option<Option<Arc<ToolSet>>> {
        let shareable_module = suite.tools_module.as_ref().filter(|_| suite.mcp_servers.is_empty());
        if let Some(loaded) = shareable_module.and_then(|path| self.modules.get(path)) {
            found.absorb(Diagnostics { errors: Vec::new(), warnings: loaded.warnings.clone() });
            return Some(Some(Arc::clone(&loaded.tools)));
        }
        let mut of_tools = Diagnostics::default();
        let tools = project.load_tools(suite, &mut of_tools).await;
        let warnings = of_tools.warnings.clone();
        found.absorb(of_tools);
        let Some(tools) = tools?.map(Arc::new) else { return Some(None) };
        self.sets_loaded += 1;
        if self.sets_loaded > SETS_KEPT_WARM {
            tools.shut_down().await;
        }
        if let Some(path) = shareable_module {
            self.modules.insert(path.clone(), LoadedModule { tools: Arc::clone(&tools), warnings });
        }
        Some(Some(tools))
    }
}
