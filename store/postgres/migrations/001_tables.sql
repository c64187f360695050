-- One row, written when the first node opens the store.
create table store (
    only_row   boolean primary key default true check (only_row),
    format     integer not null,
    partitions integer not null
);

-- A partition's row is locked by whoever writes to it, so positions are gapless and in commit order.
-- The spare room keeps its many updates on one page.
create table partitions (
    partition integer primary key,
    epoch     bigint not null default 0,
    head      bigint not null default 0,
    owner     text
) with (fillfactor = 10);

create table members (
    node       text collate "C" primary key,
    address    text not null,
    draining   boolean not null,
    expires_at timestamptz not null
) with (fillfactor = 10);

-- Payloads are bytea, since jsonb would refuse some JSON and respell the rest.
create table log (
    partition       integer not null,
    size            integer not null,
    position        bigint not null,
    stream_hash     bigint not null,
    request_hash    bigint not null,
    version         bigint not null,
    time            timestamptz not null,
    command_id      uuid not null,
    fingerprint     uuid not null,
    aggregate       text not null,
    tenant          text not null,
    id              text not null,
    request_id      text not null,
    command         text not null,
    event_names     text[],
    event_revisions integer[],
    event_data      bytea[],
    results         bytea,
    code            text,
    message         text,
    subject         text,
    roles           text[],
    correlation_id  uuid,
    cause           text,
    trace           text,
    wait_node       text,
    wait_id         bigint,
    wait_deadline   bigint,
    wait_route      text,
    primary key (partition, position)
);

-- Not unique, because two streams or requests may share a hash.
create index log_streams on log (partition, stream_hash, version) where event_names is not null;
create index log_requests on log (partition, request_hash);

create table records (
    key   bytea primary key,
    value bytea not null
) with (fillfactor = 70);

do $$
begin
    alter table log alter event_data set compression lz4, alter results set compression lz4;
    alter table records alter value set compression lz4;
exception when feature_not_supported then
    -- This server has only the slower default.
end $$;

-- For operators.
create view entries as
select partition, position, time, aggregate, tenant, id, version, request_id, command, command_id,
       event_names, convert_from(results, 'UTF8')::json as results, code, message,
       subject, roles, correlation_id, cause, trace
from log;

create view events as
select partition, position, time, aggregate, tenant, id, version, e.number, e.name, e.revision,
       convert_from(e.data, 'UTF8')::json as data, request_id, command, subject
from log, unnest(event_names, event_revisions, event_data) with ordinality e (name, revision, data, number);
