-- Nodes call these functions rather than prepare statements: the server keeps their plans, whatever
-- pooler is in between. Each one's settings leave the planner a single way to run it, so that a plan
-- made while a table was empty is still right when it is huge.

-- The log's row type as nodes send and receive it. It stays the same when the table gains a column.
create view log_v1 as select * from log;
create type batch_v1 as (partition integer, epoch bigint, head bigint, new_head bigint);
create type record_v1 as (partition integer, key bytea, value bytea);

-- Makes this transaction's commit synchronous, whatever the server's default.
create function make_durable() returns void language plpgsql as $$
begin
    if current_setting('synchronous_commit') not in ('on', 'remote_apply') then
        set local synchronous_commit = on;
    end if;
end $$;

-- Returns the partitions that were left out.
create function commit_batches(batches batch_v1[], entries log_v1[], writes record_v1[])
returns setof integer language plpgsql
set search_path from current set plan_cache_mode = force_generic_plan set jit = off
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
    b batch_v1;
    fenced integer[] := '{}';
begin
    perform make_durable();

    -- The batches come in partition order, so two commits cannot deadlock.
    foreach b in array batches loop
        update partitions set head = b.new_head
        where partition = b.partition and epoch = b.epoch and head = b.head and owner is not null;
        if not found then
            fenced := fenced || b.partition;
            return next b.partition;
        end if;
    end loop;

    if cardinality(entries) > 0 then
        insert into log_v1 select * from unnest(entries) e where e.partition <> all (fenced);
    end if;

    if cardinality(writes) > 0 then
        with latest as (
            select distinct on (w.key) w.key, w.value
            from unnest(writes) with ordinality w
            where w.partition <> all (fenced)
            order by w.key, w.ordinality desc
        ), deleted as (
            delete from records where key = any (array(select key from latest where value is null))
        )
        insert into records select key, value from latest where value is not null
        on conflict (key) do update set value = excluded.value;
    end if;
end $$;

create function swap_record(name bytea, old_value bytea, new_value bytea) returns boolean language plpgsql
set search_path from current set enable_seqscan = off set jit = off as $$
begin
    perform make_durable();
    if old_value is null and new_value is null then
        return not exists (select from records where key = name);
    elsif old_value is null then
        insert into records values (name, new_value) on conflict do nothing;
    elsif new_value is null then
        delete from records where key = name and value = old_value;
    else
        update records set value = new_value where key = name and value = old_value;
    end if;
    return found;
end $$;

-- Deletes the first records in a range. Returns the last key that it deleted, or null.
create function drop_records(low bytea, high bytea, most integer) returns bytea language plpgsql
set search_path from current set enable_seqscan = off set enable_sort = off set jit = off as $$
declare
    keys bytea[] := array(select key from records where key >= low and key < high order by key limit most);
begin
    perform make_durable();
    delete from records where key = any (keys);
    return keys[cardinality(keys)];
end $$;

create function is_held_by_another(part integer, taker text) returns boolean language sql
set search_path from current as $$
    select exists (
        select from partitions p join members m on m.node = p.owner
        where p.partition = part and p.owner <> taker and m.expires_at > clock_timestamp())
$$;

-- Returns nulls if the partition is held. Fails with lock_not_available if a writer will not finish.
create function claim_partition(part integer, taker text, out epoch bigint, out head bigint) language plpgsql
set search_path from current set lock_timeout = '1s' as $$
begin
    if is_held_by_another(part, taker) then
        return;
    end if;
    perform from partitions p where p.partition = part for no key update;
    if is_held_by_another(part, taker) then
        return;
    end if;
    perform make_durable();
    update partitions p set epoch = p.epoch + 1, owner = taker where p.partition = part
    returning p.epoch, p.head into epoch, head;
end $$;

-- Ends the backend that has a claimable partition's row locked. A row's xmax is its locker's transaction.
create function end_blocker(part integer, taker text) returns boolean language sql
set search_path from current as $$
    select coalesce(bool_or(pg_terminate_backend(l.pid)), false)
    from partitions p join pg_locks l on l.transactionid = p.xmax and l.mode = 'ExclusiveLock' and l.granted
    where p.partition = part and not is_held_by_another(part, taker)
$$;

create function release_partition(part integer, held_epoch bigint) returns void language sql
set search_path from current as $$
    select make_durable();
    update partitions set epoch = epoch + 1, owner = null where partition = part and epoch = held_epoch;
$$;

create function heartbeat(me text, my_address text, am_draining boolean, ttl interval,
    out nodes text[], out addresses text[], out drainings boolean[], out owners text[]) language plpgsql
set search_path from current as $$
declare
    instant timestamptz := clock_timestamp();
begin
    -- A slow disk must not make a node look dead, and a heartbeat lost in a crash does no harm.
    set local synchronous_commit = off;
    insert into members values (me, my_address, am_draining, instant + ttl) on conflict (node)
    do update set address = excluded.address, draining = excluded.draining, expires_at = excluded.expires_at;
    delete from members where node in (
        select node from members where expires_at < instant - interval '1 hour' for update skip locked);

    with living as (select * from members where expires_at > instant)
    select array_agg(node order by node), array_agg(address order by node), array_agg(draining order by node),
           array(select coalesce(l.node, '') from partitions p left join living l on l.node = p.owner order by p.partition)
    into nodes, addresses, drainings, owners
    from living;
end $$;

create function leave_cluster(me text) returns void language sql set search_path from current as $$
    delete from members where node = me
$$;

create function read_partition(part integer, after bigint, most integer, room integer)
returns setof log_v1 language plpgsql stable
set search_path from current set plan_cache_mode = force_generic_plan set enable_sort = off set jit = off as $$
declare
    e log_v1;
begin
    for e in select * from log_v1 where partition = part and position > after order by position limit most loop
        return next e;
        room := room - e.size;
        exit when room <= 0;
    end loop;
end $$;

create function read_stream(part integer, hash bigint, its_aggregate text, its_tenant text, its_id text,
    after bigint, most integer, room integer)
returns setof log_v1 language plpgsql stable
set search_path from current set plan_cache_mode = force_generic_plan set enable_sort = off set jit = off as $$
declare
    e log_v1;
begin
    for e in
        select * from log_v1
        where partition = part and stream_hash = hash and version > after and event_names is not null
          and (aggregate, tenant, id) = (its_aggregate, its_tenant, its_id)
        order by version limit most
    loop
        return next e;
        room := room - e.size;
        exit when room <= 0;
    end loop;
end $$;

-- The hash is given as a range, so that its order, and with it the index, is forced.
create function read_requests(part integer, hash bigint) returns setof log_v1 language plpgsql stable
set search_path from current set plan_cache_mode = force_generic_plan set enable_sort = off set jit = off as $$
begin
    return query
    select * from log_v1 where partition = part and request_hash between hash and hash order by request_hash;
end $$;

create function request_hashes(part integer, low bigint, most integer, out hashes bigint[])
language sql stable set search_path from current set enable_sort = off set jit = off as $$
    select array(
        select request_hash from log where partition = part and request_hash >= low
        order by request_hash limit most)
$$;

create function get_records(keys bytea[]) returns setof bytea language plpgsql stable
set search_path from current set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
begin
    return query select (select value from records where key = wanted) from unnest(keys) wanted;
end $$;

create function scan_records(low bytea, high bytea, backward boolean, most integer, room integer,
    out key bytea, out value bytea)
returns setof record language plpgsql stable
set search_path from current set plan_cache_mode = force_generic_plan set enable_sort = off set jit = off as $$
declare
    scan refcursor;
begin
    if backward then
        open scan for select r.key, r.value from records r where r.key >= low and r.key < high order by r.key desc limit most;
    else
        open scan for select r.key, r.value from records r where r.key >= low and r.key < high order by r.key limit most;
    end if;
    while room > 0 loop
        fetch scan into key, value;
        exit when not found;
        return next;
        room := room - octet_length(key) - octet_length(value);
    end loop;
    close scan;
end $$;
