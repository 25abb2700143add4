"""Version 3 of the rocpd schema: every table, and those of upstream's views that show what the stand-in records."""

# A column is an integer unless it says otherwise. All but the metadata also have an id, a guid and mostly extdata.
OWNED = "nid pid "
TABLES = {
    "string": "string:TEXT",
    "info_node": "hash machine_id:TEXT system_name:TEXT hostname:TEXT release:TEXT version:TEXT hardware_name:TEXT"
    " domain_name:TEXT",
    "info_process": "nid ppid pid init fini start end command:TEXT environment:JSONB",
    "info_thread": "nid ppid pid tid name:TEXT start end",
    "info_agent": OWNED + "type:TEXT absolute_index logical_index type_index uuid name:TEXT model_name:TEXT"
    " vendor_name:TEXT product_name:TEXT user_name:TEXT",
    "info_queue": OWNED + "name:TEXT",
    "info_stream": OWNED + "name:TEXT",
    "info_pmc": OWNED + "agent_id target_arch:TEXT event_code instance_id name:TEXT symbol:TEXT description:TEXT"
    " long_description:TEXT component:TEXT units:TEXT value_type:TEXT block:TEXT expression:TEXT is_constant"
    " is_derived",
    "info_code_object": OWNED + "agent_id uri:TEXT load_base load_size load_delta storage_type:TEXT",
    "info_kernel_symbol": OWNED + "code_object_id kernel_name:TEXT display_name:TEXT kernel_object"
    " kernarg_segment_size kernarg_segment_alignment group_segment_size private_segment_size sgpr_count"
    " arch_vgpr_count accum_vgpr_count",
    "track": OWNED + "tid name_id",
    "event": "category_id stack_id parent_stack_id correlation_id call_stack:JSONB line_info:JSONB",
    "arg": "event_id position type:TEXT name:TEXT value:TEXT",
    "pmc_event": "event_id pmc_id value:REAL",
    "region": OWNED + "tid start end name_id event_id",
    "sample": "track_id timestamp event_id",
    "kernel_dispatch": OWNED + "tid agent_id kernel_id dispatch_id queue_id stream_id start end private_segment_size"
    " group_segment_size workgroup_size_x workgroup_size_y workgroup_size_z grid_size_x grid_size_y grid_size_z"
    " region_name_id event_id",
    "memory_copy": OWNED + "tid start end name_id dst_agent_id dst_address src_agent_id src_address size queue_id"
    " stream_id region_name_id event_id",
    "memory_allocate": OWNED + "tid agent_id type:TEXT level:TEXT start end address size queue_id stream_id event_id",
}


def string(of: str) -> str:
    return f"(SELECT string FROM rocpd_string WHERE id = {of})"


CATEGORY = f"{string('event.category_id')} AS category"
STACK = "event.stack_id, event.parent_stack_id, event.correlation_id AS corr_id"
DETAILS = f"event.id AS event_id, {STACK}, event.extdata, event.call_stack, event.line_info"
NODE = """node.id AS nid, machine_id, system_name, hostname, node.release AS system_release,
    node.version AS system_version, process.guid, process.ppid, process.pid"""

# In the tables, pid and tid are ids of rows. Only the views give the system's numbers.
VIEWS = {
    "processes": f"""SELECT {NODE}, init, start, "end", fini, command
        FROM rocpd_info_process process JOIN rocpd_info_node node ON node.id = process.nid""",
    "threads": f"""SELECT {NODE}, thread.tid, thread.start, thread.end, thread.name
        FROM rocpd_info_thread thread JOIN rocpd_info_process process ON process.id = thread.pid
        JOIN rocpd_info_node node ON node.id = thread.nid""",
    "regions": f"""SELECT it.id, it.guid, {CATEGORY}, {string("it.name_id")} AS name, it.nid, process.pid, thread.tid,
        it.start, it.end, it.end - it.start AS duration, {DETAILS}
        FROM rocpd_region it JOIN rocpd_event event ON event.id = it.event_id
        JOIN rocpd_info_process process ON process.id = it.pid JOIN rocpd_info_thread thread ON thread.id = it.tid""",
    "samples": f"""SELECT it.id, it.guid, {CATEGORY}, {string("track.name_id")} AS name, track.nid, process.pid,
        thread.tid, it.timestamp, {DETAILS}
        FROM rocpd_sample it JOIN rocpd_track track ON track.id = it.track_id
        JOIN rocpd_event event ON event.id = it.event_id JOIN rocpd_info_process process ON process.id = track.pid
        JOIN rocpd_info_thread thread ON thread.id = track.tid""",
    "kernels": f"""SELECT it.id, it.guid, thread.tid, {CATEGORY}, {string("it.region_name_id")} AS region,
        symbol.display_name AS name, it.nid, process.pid, absolute_index AS agent_abs_index,
        logical_index AS agent_log_index, type_index AS agent_type_index, agent.type AS agent_type, code_object_id,
        kernel_id, dispatch_id, stream_id, queue_id, queue.name AS queue, stream.name AS stream, it.start, it.end,
        it.end - it.start AS duration, grid_size_x AS grid_x, grid_size_y AS grid_y, grid_size_z AS grid_z,
        workgroup_size_x AS workgroup_x, workgroup_size_y AS workgroup_y, workgroup_size_z AS workgroup_z,
        it.group_segment_size AS lds_size, it.private_segment_size AS scratch_size,
        symbol.group_segment_size AS static_lds_size, symbol.private_segment_size AS static_scratch_size, {STACK}
        FROM rocpd_kernel_dispatch it JOIN rocpd_event event ON event.id = it.event_id
        JOIN rocpd_info_agent agent ON agent.id = it.agent_id
        JOIN rocpd_info_kernel_symbol symbol ON symbol.id = it.kernel_id
        JOIN rocpd_info_queue queue ON queue.id = it.queue_id
        LEFT JOIN rocpd_info_stream stream ON stream.id = it.stream_id
        JOIN rocpd_info_process process ON process.id = queue.pid
        JOIN rocpd_info_thread thread ON thread.id = it.tid""",
    "top_kernels": """SELECT name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration,
        avg(duration) / 1000.0 AS average, sum(duration) * 100.0 / (SELECT sum(duration) FROM kernels) AS percentage
        FROM kernels GROUP BY name ORDER BY total_duration DESC""",
    "pmc_info": """SELECT it.id, it.guid, it.nid, process.pid, absolute_index AS agent_abs_index, is_constant,
        is_derived, it.name, description, block, expression
        FROM rocpd_info_pmc it JOIN rocpd_info_agent agent ON agent.id = it.agent_id
        JOIN rocpd_info_process process ON process.id = it.pid""",
    # As upstream's, it shows only the counters of kernels, and so no process sample.
    "pmc_events": """SELECT it.id, it.guid, pmc_id, it.event_id, category, kernels.name, kernels.nid, kernels.pid,
        kernels.dispatch_id, kernels.start, kernels.end, duration, pmc.name AS counter_name, value AS counter_value
        FROM rocpd_pmc_event it JOIN rocpd_info_pmc pmc ON pmc.id = it.pmc_id
        JOIN rocpd_kernel_dispatch dispatch ON dispatch.event_id = it.event_id
        JOIN kernels ON kernels.id = dispatch.id""",
}


def column(spec: str) -> str:
    name, _, kind = spec.partition(":")
    return f'"{name}" {kind or "INTEGER"}' + (" DEFAULT '{}' NOT NULL" if kind == "JSONB" else "")


def script(guid: str) -> str:
    key = "id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT"
    statements = [
        f"CREATE TABLE rocpd_metadata_{guid} ({key}, tag TEXT NOT NULL, value TEXT NOT NULL)",
        f"""INSERT INTO rocpd_metadata_{guid} (tag, value)
            VALUES ('schema_version', '3'), ('uuid', '_{guid}'), ('guid', '{guid}')""",
    ]
    for name, specs in TABLES.items():
        columns = ", ".join(map(column, specs.split() + ([] if name in ("string", "info_node") else ["extdata:JSONB"])))
        statements.append(f"CREATE TABLE rocpd_{name}_{guid} ({key}, guid TEXT DEFAULT '{guid}' NOT NULL, {columns})")
    statements += [f"CREATE VIEW rocpd_{name} AS SELECT * FROM rocpd_{name}_{guid}" for name in ["metadata", *TABLES]]
    statements += [f"CREATE VIEW {name} AS {query}" for name, query in VIEWS.items()]
    return ";\n".join(statements)
