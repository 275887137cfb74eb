interface Trace {
  trace_id: string;
  title: string | null;
  workflow_id: string;
  entity_type: string;
  entity_id: string;
  started_at: string;
  status: string;
  validation_status: string | null;
  decision: { action: string } | null;
}

