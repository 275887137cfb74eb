//! A flow's steps.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::compiler::{Compiler, MAX_ATTEMPTS, MAX_ITERATIONS, MAX_REPETITIONS};
use super::spec::{
    GoalSpec, IfSpec, LoopSpec, ParallelSpec, ScenarioSpec, Short, SourceSpec, StepSpec, StrategySpec, StructuredMode,
    StructuredSpec, SubroutineSpec,
};
use crate::engine::control::{Branch, Transform};
use crate::engine::parallel::Strategy;
use crate::engine::scope::Scope;
use crate::engine::structured::DEFAULT_FUNCTION;
use crate::engine::template::ValueTemplate;
use crate::engine::{Agent, Goal, Loop, Parallel, Scenario, Session, Structured, Subroutine};
use crate::model::Role;

impl Compiler<'_> {
    pub(super) fn steps(&mut self, key: &str, steps: &[StepSpec]) -> Agent {
        self.under(key, |this| {
            steps
                .iter()
                .enumerate()
                .fold(Agent::new(), |agent, (index, step)| this.under(index, |this| this.step(agent, step)))
        })
    }

    fn step(&mut self, agent: Agent, step: &StepSpec) -> Agent {
        let messages =
            [step.system.is_some(), step.user.is_some(), step.assistant.is_some(), step.structured.is_some()];
        let others = [
            step.set.is_some(),
            step.r#if.is_some(),
            step.r#loop.is_some(),
            step.subroutine.is_some(),
            step.parallel.is_some(),
            step.scenario.is_some(),
        ];
        if messages.into_iter().chain(others).filter(|is_given| *is_given).count() > 1 {
            self.refuse("this step has more than one key", "start each step with a dash of its own");
        }
        let mut source =
            |key, Short(spec): &Short<SourceSpec>, role| self.under(key, |this| this.lone_source(spec, role));
        match step {
            StepSpec { system: Some(spec), .. } => agent.system(source("system", spec, Role::System)),
            StepSpec { user: Some(spec), .. } => agent.user(source("user", spec, Role::User)),
            StepSpec { assistant: Some(spec), .. } => agent.assistant(source("assistant", spec, Role::Assistant)),
            StepSpec { set: Some(values), .. } => agent.add(self.under("set", |this| this.set(values))),
            StepSpec { r#if: Some(spec), .. } => agent.add(self.under("if", |this| this.branch(spec))),
            StepSpec { r#loop: Some(spec), .. } => agent.add(self.under("loop", |this| this.repeat(spec))),
            StepSpec { subroutine: Some(spec), .. } => {
                agent.add(self.under("subroutine", |this| this.subroutine(spec)))
            }
            StepSpec { parallel: Some(spec), .. } => agent.add(self.under("parallel", |this| this.parallel(spec))),
            StepSpec { structured: Some(spec), .. } => {
                agent.add(self.under("structured", |this| this.structured(spec)))
            }
            StepSpec { scenario: Some(spec), .. } => agent.add(self.under("scenario", |this| this.scenario(spec))),
            _ => {
                self.miss("this step is empty", "give it a value, as in `user: Hello`");
                agent
            }
        }
    }

    fn set(&mut self, values: &Map<String, Value>) -> Transform {
        self.defined.extend(values.keys().cloned());
        let compile = |(name, value): (&String, &Value)| {
            (name.clone(), self.under(name, |this| ValueTemplate::new(value, &mut |text| this.template(text))))
        };
        let values: Vec<_> = values.iter().map(compile).collect();
        Transform::new(move |scope| {
            values.iter().try_fold(scope.session.clone(), |session, (name, value)| {
                Ok(session.with_var(name, value.value(scope)?))
            })
        })
    }

    fn branch(&mut self, spec: &IfSpec) -> Branch {
        Branch {
            condition: self.under("when", |this| this.condition(&spec.when)),
            then: Arc::new(self.steps("then", &spec.then)),
            otherwise: Arc::new(self.steps("else", &spec.r#else)),
        }
    }

    fn repeat(&mut self, spec: &LoopSpec) -> Loop {
        let condition = spec.r#while.as_ref().map(|condition| self.under("while", |this| this.condition(&condition.0)));
        let limit = self.bounded("maxIterations", spec.max_iterations, MAX_ITERATIONS);
        let mut repeat = Loop::new(self.steps("steps", &spec.steps));
        repeat.condition = condition;
        limit.into_iter().fold(repeat, Loop::max_iterations)
    }

    fn subroutine(&mut self, spec: &SubroutineSpec) -> Subroutine {
        let child = |this: &mut Self| {
            let body = this.steps("steps", &spec.steps);
            let export = |(name, path): (&String, &String)| {
                (name.clone(), this.under("export", |this| this.under(name, |this| this.single_path(path))))
            };
            (body, spec.export.iter().flatten().map(export).collect::<Vec<_>>())
        };
        let (body, exports) = if spec.isolated_context { self.isolated(child) } else { child(self) };
        let mut subroutine = Subroutine::new(body).retain_messages(spec.retain_messages.unwrap_or(true));
        if let Some(export) = &spec.export {
            if spec.retain_messages == Some(true) {
                self.under("retainMessages", |this| {
                    this.refuse("with `export`, no message is retained", "remove one of the two")
                });
            }
            self.defined.extend(export.keys().cloned());
            subroutine.squash = Some(Arc::new(move |parent, child| {
                exports.iter().try_fold(parent.clone(), |session, (name, path)| {
                    Ok(session.with_var(name, child.admit(child.find(path)?)?))
                })
            }));
        }
        if spec.isolated_context { subroutine.isolated_context() } else { subroutine }
    }

    fn parallel(&mut self, spec: &ParallelSpec) -> Parallel {
        let mut parallel = self.under("sources", |this| {
            let add = |parallel: Parallel, (index, Short(source)): (usize, &Short<SourceSpec>)| {
                this.under(index, |this| {
                    let repetitions = this.bounded("repetitions", source.repetitions, MAX_REPETITIONS).unwrap_or(1);
                    parallel.add_source(this.source(source, Role::Assistant), repetitions)
                })
            };
            spec.sources.iter().enumerate().fold(Parallel::new(), add)
        });
        match (spec.strategy, spec.score.as_deref()) {
            (None | Some(StrategySpec::KeepAll), None) => parallel,
            (Some(StrategySpec::KeepAll), Some(_)) => {
                self.under("score", |this| this.refuse("`keepAll` has no use for a score", "use `strategy: best`"));
                parallel
            }
            (_, None | Some("longest")) => parallel.best(),
            (_, Some("shortest")) => {
                parallel.best_by(|session: &Session| -(session.last_text().chars().count() as f64))
            }
            (_, Some(path)) => {
                let path = self.under("score", |this| this.single_path(path));
                // A reply without the number loses to any that has it.
                let score = move |scope: Scope| {
                    Ok(scope.find(&path).ok().and_then(|value| value.as_f64()).unwrap_or(f64::NEG_INFINITY))
                };
                parallel.strategy = Strategy::Best(Arc::new(score));
                parallel
            }
        }
    }

    fn structured(&mut self, spec: &StructuredSpec) -> Structured {
        let llm = match spec.source.as_ref().and_then(|source| source.llm.as_ref()) {
            Some(llm) => self.under("source", |this| this.under("llm", |this| this.llm(llm, Role::Assistant))),
            None => self.under("llm", |this| this.llm(&spec.llm.clone().unwrap_or_default(), Role::Assistant)),
        };
        let mut structured = Structured::new(self.schema(&spec.schema), llm);
        if spec.mode == Some(StructuredMode::Tool) {
            structured = structured.function_name(spec.function_name.as_deref().unwrap_or(DEFAULT_FUNCTION));
        } else if spec.function_name.is_some() {
            self.under("functionName", |this| this.miss("only the mode `tool` calls a function", "add `mode: tool`"));
        }
        structured.validated =
            self.validated(structured.validated, spec.validate.as_deref(), spec.max_attempts, spec.raise_error);
        structured
    }

    fn scenario(&mut self, spec: &ScenarioSpec) -> Scenario {
        self.defined.insert("goals".to_owned());
        let mut llm = self.under("llm", |this| this.llm(&spec.llm.clone().unwrap_or_default(), Role::Assistant));
        self.under("tools", |this| this.note_tools(spec.tools.as_deref()));
        llm.only = spec.tools.clone().or(llm.only);
        let mut scenario = Scenario::system("").llm(llm);
        scenario.prompt = self.literal("system", &spec.system);
        if spec.user_source.is_some() || spec.steps.iter().any(|goal| goal.0.allow_interaction) {
            let person = SourceSpec::default();
            let source = spec.user_source.as_ref().map_or(&person, |source| &source.0);
            scenario = scenario.user_source(self.under("userSource", |this| this.lone_source(source, Role::User)));
        }
        self.under("steps", |this| {
            spec.steps
                .iter()
                .enumerate()
                .fold(scenario, |scenario, (index, goal)| scenario.step(this.under(index, |this| this.goal(&goal.0))))
        })
    }

    fn goal(&mut self, spec: &GoalSpec) -> Goal {
        let limit = self.bounded("maxAttempts", spec.max_attempts, MAX_ATTEMPTS);
        let mut goal = limit.into_iter().fold(Goal::new(""), Goal::max_attempts);
        goal.text = self.literal("goal", &spec.goal);
        if let Some(condition) = &spec.is_satisfied {
            let holds = self.under("isSatisfied", |this| this.condition(condition));
            goal.satisfaction = Some(Arc::new(move |scope, _| holds(scope)));
        }
        if spec.allow_interaction { goal.allow_interaction() } else { goal }
    }
}
