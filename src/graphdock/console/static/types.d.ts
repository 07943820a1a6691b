// The API's records, as far as the console reads them. What a graph wrote can have any shape, so it is `any`.

type Fields = Record<string, any>;
type Child = Node | string | number | null | undefined | false | Child[];

interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  allOf?: Schema[];
  oneOf?: Schema[];
  type?: string | string[];
  title?: string;
  description?: string;
  default?: any;
  const?: any;
  enum?: any[];
  minimum?: number;
  maximum?: number;
  properties?: Record<string, Schema>;
  required?: string[];
}

interface Schemas {
  input_schema?: Schema | null;
  state_schema?: Schema | null;
  context_schema?: Schema | null;
  config_schema?: Schema | null;
}

interface Assistant {
  assistant_id: string;
  graph_id: string;
  name: string;
  description?: string | null;
}

interface AssistantRecord extends Assistant {
  version: number;
  context: Fields | null;
  config: Fields | null;
  metadata: Fields;
  created_at: string;
  updated_at: string;
}

interface Interrupt {
  id: string;
  value: any;
  response_schema?: Schema | null;
}

interface Thread {
  thread_id: string;
  status: string;
  metadata: Fields;
  updated_at: string;
  interrupts?: Record<string, Interrupt[]>;
  title: string;
}

interface Run {
  run_id: string;
  thread_id: string;
  assistant_id: string;
  status: string;
  created_at: string;
  started_at?: string | null;
  ended_at?: string | null;
  error?: Failure | null;
}

interface Failure {
  error: string;
  message: string;
}

interface Task {
  name: string;
  error?: any;
  result?: any;
  interrupts?: Interrupt[];
}

interface State {
  values: any;
  next: string[];
  created_at: string | null;
  tasks: Task[];
  metadata: Fields | null;
  checkpoint: { checkpoint_id: string } | null;
}

interface Checkpoint {
  checkpoint_id: string;
  parent_checkpoint_id: string | null;
  run_id: string | null;
}

interface Message {
  id?: string;
  type?: string;
  role?: string;
  name?: string | null;
  content: any;
  status?: string;
  tool_call_id?: string;
  tool_calls?: Fields[];
  invalid_tool_calls?: Fields[];
  tool_call_chunks?: Fields[];
  additional_kwargs?: Fields;
  response_metadata?: Fields;
  usage_metadata?: { input_tokens: number; output_tokens: number } | null;
}

interface Cron {
  cron_id: string;
  assistant_id: string;
  thread_id: string | null;
  schedule: string;
  timezone: string | null;
  enabled: boolean;
  next_run_date: string | null;
  payload: Fields;
}

interface StoreItem {
  namespace: string[];
  key: string;
  value: Fields;
  updated_at: string;
  score?: number | null;
}

interface Session {
  version: string;
  auth: boolean;
  user: string | null;
  refusal: string | null;
  semantic_search: boolean;
  graphs: { graph_id: string; assistant_id: string }[];
  disabled: string[];
}

/** What a view is given. `signal` aborts when the view is left. */
interface Visit {
  id: string;
  query: URLSearchParams;
  signal: AbortSignal;
  session: Session;
}

/** Text, or `[tag, attributes, ...children]`. */
type MarkdownNode = string | [string, Record<string, string>, ...MarkdownNode[]];

interface Drawing {
  width: number;
  height: number;
  nodes: { id: string; label: string; kind: string; x: number; y: number; width: number; height: number }[];
  edges: { source: string; target: string; conditional: boolean; label: string | null; points: [number, number][] }[];
}
