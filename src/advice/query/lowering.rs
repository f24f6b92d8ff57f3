//! From the parser's tree to blocks and sources. `conditions.rs` has the WHERE and ON clauses.

use std::rc::Rc;

use sqlparser::ast::{
    self, AssignmentTarget, CopySource, Distinct, Expr, FromTable, GroupByExpr, Ident, JoinConstraint, JoinOperator,
    LimitClause, ObjectName, OrderByExpr, OrderByKind, OrderBySort, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, Statement, TableAlias, TableFactor, TableIndexDirective,
    TableIndexHintType, TableObject, TableWithJoins, UpdateTableFromKind,
};

use super::model::*;
use super::operand::{Contents, WINDOW, column_name};
use super::scope::{Binding, Found, Names, Outputs, Resolver, Target, stored_name};
use super::value::{Constants, without_brackets};
use super::{Session, Unreadable};
use crate::engine::Engine;
use crate::limits::MAX_ADVISED_TABLES;
use crate::sql::catalog::TablePath;

/// A WITH clause can double the work at each of its steps without naming any table.
const MAX_SELECTS: usize = 4 * MAX_ADVISED_TABLES;
/// A LIMIT whose value the log does not have is taken for a page.
const USUAL_LIMIT: f64 = 20.0;

pub struct Lowering<'a> {
    pub query: Query,
    pub session: Session<'a>,
    pub constants: Constants<'a>,
    pub names: &'a dyn Names,
    /// The bindings of each enclosing query, the innermost last.
    pub levels: Vec<Vec<Binding>>,
    /// The select list of each branch of each derived source.
    pub derived: Vec<(SourceId, Outputs)>,
    /// The derived sources into which servers push a condition.
    pub transparent: Vec<SourceId>,
    /// The source of each column named so far, in order.
    pub named_sources: Vec<SourceId>,
    common_tables: Vec<Rc<ast::Cte>>,
    selects: usize,
}

pub fn lower(
    statements: &[Statement],
    strings: &[String],
    session: Session,
    names: &dyn Names,
) -> Result<Query, Unreadable> {
    let mut lowering = Lowering {
        query: Query::default(),
        session,
        constants: Constants { strings, now_s: session.now_s },
        names,
        levels: Vec::new(),
        derived: Vec::new(),
        transparent: Vec::new(),
        named_sources: Vec::new(),
        common_tables: Vec::new(),
        selects: 0,
    };
    for statement in statements {
        let roots = lowering.statement(statement);
        lowering.query.roots.extend(roots);
    }
    match lowering.query {
        _ if lowering.is_past_limit() => Err(Unreadable::PastLimit),
        query if query.roots.is_empty() && query.write.is_none() => Err(Unreadable::OtherKind),
        query => Ok(query),
    }
}

/// The one SELECT of a query that servers merge into the query around it.
pub fn mergeable(query: &ast::Query) -> Option<&Select> {
    let SetExpr::Select(select) = &*query.body else { return None };
    let is_whole = query.with.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
    let has_groups = !matches!(&select.group_by, GroupByExpr::Expressions(groups, _) if groups.is_empty());
    let aggregates =
        select.projection.iter().filter_map(item_expr).any(|expr| !Contents::of(expr).aggregates.is_empty());
    (is_whole && !has_groups && !aggregates && select.having.is_none() && !select.from.is_empty()).then_some(select)
}

fn item_expr(item: &SelectItem) -> Option<&Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

fn is_distinct(select: &Select) -> bool {
    matches!(select.distinct, Some(Distinct::Distinct | Distinct::On(_)))
}

impl Lowering<'_> {
    fn is_past_limit(&self) -> bool {
        self.selects > MAX_SELECTS || self.query.sources.len() > MAX_ADVISED_TABLES
    }

    fn name(&self, name: &Ident) -> String {
        stored_name(name, self.session.engine)
    }

    fn last_name(&self, name: &ObjectName) -> Option<String> {
        Some(self.name(name.0.last()?.as_ident()?))
    }

    pub fn resolver(&self) -> Resolver<'_> {
        Resolver { sources: &self.query.sources, derived: &self.derived, names: self.names }
    }

    pub fn find(&self, parts: &[Ident]) -> Found {
        let mut names = parts.iter().rev().map(|part| self.name(part));
        let name = names.next().unwrap_or_default();
        self.resolver().find(&self.levels, names.next().as_deref(), &name)
    }

    pub fn column(&self, expr: &Expr) -> Option<Column> {
        match self.find(column_name(without_brackets(expr))?) {
            Found::Column(column) => Some(column),
            _ => None,
        }
    }

    pub fn read(&mut self, column: Column) {
        self.named_sources.push(column.source);
        let columns = &mut self.query.sources[column.source].columns;
        if !columns.iter().any(|name| name.eq_ignore_ascii_case(&column.name)) {
            columns.push(column.name);
        }
    }

    /// Notes the columns that `expr` reads, and lowers its subqueries. Returns the names that could not be placed.
    pub fn visit(&mut self, expr: &Expr, block: BlockId) -> Vec<String> {
        let contents = Contents::of(expr);
        let mut unplaced = Vec::new();
        for parts in &contents.columns {
            match self.find(parts) {
                Found::Column(column) => self.read(column),
                Found::Unplaced => unplaced.extend(parts.last().map(|name| self.name(name))),
                Found::Computed => {}
            }
        }
        contents.subqueries.iter().for_each(|subquery| _ = self.subquery(subquery, block));
        if !unplaced.is_empty() {
            self.need_whole_rows(block);
        }
        unplaced
    }

    fn need_whole_rows(&mut self, block: BlockId) {
        for &source in &self.query.blocks[block].sources {
            self.query.sources[source].needs_whole_row = true;
        }
    }

    pub fn subquery(&mut self, query: &ast::Query, parent: BlockId) -> Vec<(BlockId, Outputs)> {
        let first_source = self.query.sources.len();
        let first_named = self.named_sources.len();
        let branches = self.query_blocks(query);
        let is_correlated = self.named_sources[first_named..].iter().any(|&source| source < first_source);
        let subqueries = branches.iter().map(|&(block, _)| Subquery { block, is_correlated });
        self.query.blocks[parent].subqueries.extend(subqueries);
        branches
    }

    fn new_block(&mut self) -> BlockId {
        self.query.blocks.push(Block::default());
        self.query.blocks.len() - 1
    }

    fn statement(&mut self, statement: &Statement) -> Vec<BlockId> {
        let query = match statement {
            Statement::Query(query) => Some(query),
            Statement::Update(update) => return vec![self.update(update)],
            Statement::Delete(delete) => return vec![self.delete(delete)],
            Statement::Insert(insert) => {
                if let TableObject::TableName(name) = &insert.table {
                    self.query.write = Some(Write { table: self.table_path(name), verb: Verb::Insert });
                }
                insert.source.as_ref()
            }
            Statement::Declare { stmts, .. } => stmts.first().and_then(|cursor| cursor.for_query.as_ref()),
            Statement::CreateTable(table) => table.query.as_ref(),
            Statement::Copy { source: CopySource::Query(query), .. } => Some(query),
            Statement::Copy { source: CopySource::Table { table_name, .. }, to: true, .. } => {
                let block = self.new_block();
                self.add_source(Relation::Table(self.table_path(table_name)), "", Role::Inner, block);
                return vec![block];
            }
            _ => None,
        };
        query.into_iter().flat_map(|query| self.query_blocks(query)).map(|(block, _)| block).collect()
    }

    fn update(&mut self, update: &ast::Update) -> BlockId {
        let others = match &update.from {
            Some(UpdateTableFromKind::BeforeSet(tables) | UpdateTableFromKind::AfterSet(tables)) => &tables[..],
            None => &[],
        };
        let targets = update.assignments.iter().flat_map(|assignment| match &assignment.target {
            AssignmentTarget::ColumnName(name) => std::slice::from_ref(name),
            AssignmentTarget::Tuple(names) => names,
        });
        let verb = Verb::Update { columns: targets.filter_map(|name| self.last_name(name)).collect() };
        let block = self.begin_write([&update.table].into_iter().chain(others), verb);
        update.assignments.iter().for_each(|assignment| _ = self.visit(&assignment.value, block));
        self.end_write(block, update.selection.as_ref(), &update.order_by, update.limit.as_ref())
    }

    fn delete(&mut self, delete: &ast::Delete) -> BlockId {
        let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &delete.from;
        // MySQL's USING names the target once more, and PostgreSQL's does not.
        let repeats_target = delete.using.is_some() && self.session.engine == Engine::MySql;
        let tables = tables.iter().filter(|_| !repeats_target).chain(delete.using.iter().flatten());
        let block = self.begin_write(tables, Verb::Delete);
        self.end_write(block, delete.selection.as_ref(), &delete.order_by, delete.limit.as_ref())
    }

    fn begin_write<'t>(&mut self, tables: impl Iterator<Item = &'t TableWithJoins>, verb: Verb) -> BlockId {
        let block = self.new_block();
        self.levels.push(Vec::new());
        tables.for_each(|table| self.joined_tables(table, block, Role::Inner));
        self.need_whole_rows(block);
        let target = self.query.blocks[block].sources.iter().find_map(|&source| self.query.sources[source].table());
        self.query.write = target.map(|table| Write { table: table.clone(), verb });
        block
    }

    fn end_write(
        &mut self,
        block: BlockId,
        filter: Option<&Expr>,
        order: &[OrderByExpr],
        limit: Option<&Expr>,
    ) -> BlockId {
        filter.into_iter().for_each(|filter| self.add_conditions(filter, block, 0));
        self.query.blocks[block].order = self.order(order, &Outputs::default(), block);
        self.query.blocks[block].limit = limit.map(|limit| self.count(limit).unwrap_or(USUAL_LIMIT));
        self.levels.pop();
        block
    }

    fn count(&self, expr: &Expr) -> Option<f64> {
        self.constants.value(expr).number().filter(|count| *count >= 0.0)
    }

    /// A block for each branch of the query's UNION, with its select list.
    pub fn query_blocks(&mut self, query: &ast::Query) -> Vec<(BlockId, Outputs)> {
        let outer_tables = self.common_tables.len();
        self.common_tables.extend(query.with.iter().flat_map(|with| &with.cte_tables).cloned().map(Rc::new));
        self.query.locks_rows |= !query.locks.is_empty();
        let mut branches = Vec::new();
        let mut open = vec![&*query.body];
        while let Some(body) = open.pop().filter(|_| !self.is_past_limit()) {
            match body {
                SetExpr::SetOperation { left, right, .. } => open.extend([&**right, &**left]),
                SetExpr::Query(inner) => branches.extend(self.query_blocks(inner)),
                SetExpr::Select(select) => {
                    let is_only = std::ptr::eq(body, &*query.body);
                    branches.push(self.select_block(select, Some(query).filter(|_| is_only)));
                }
                SetExpr::Insert(statement) | SetExpr::Update(statement) | SetExpr::Delete(statement) => {
                    branches.extend(self.statement(statement).into_iter().map(|block| (block, Outputs::default())));
                }
                _ => {}
            }
        }
        self.common_tables.truncate(outer_tables);
        branches
    }

    /// `query` has the ORDER BY and the LIMIT, unless the select is a branch of a UNION.
    fn select_block(&mut self, select: &Select, query: Option<&ast::Query>) -> (BlockId, Outputs) {
        let block = self.new_block();
        self.levels.push(Vec::new());
        let outputs = self.select(select, block, Role::Inner, true);
        self.query.blocks[block].grouping = self.grouping(select, &outputs, block);
        if let Some(query) = query {
            if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_ref().map(|order| &order.kind) {
                self.query.blocks[block].order = self.order(keys, &outputs, block);
            }
            let (limit, offset) = match &query.limit_clause {
                Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                    (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
                }
                Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
                None => (None, None),
            };
            let fetched =
                query.fetch.as_ref().map(|fetch| fetch.quantity.as_ref().map_or(Some(1.0), |rows| self.count(rows)));
            let limit = limit.map(|limit| self.count(limit)).or(fetched);
            self.query.blocks[block].limit = limit.map(|limit| limit.unwrap_or(USUAL_LIMIT));
            self.query.blocks[block].offset = offset.and_then(|offset| self.count(offset)).unwrap_or(0.0);
        }
        self.levels.pop();
        (block, outputs)
    }

    /// Adds the tables and conditions of a subquery to the block around it.
    pub fn merge(&mut self, select: &Select, block: BlockId, role: Role, reads_outputs: bool) -> Outputs {
        self.levels.push(Vec::new());
        let outputs = self.select(select, block, role, reads_outputs);
        self.levels.pop();
        outputs
    }

    fn select(&mut self, select: &Select, block: BlockId, role: Role, reads_outputs: bool) -> Outputs {
        self.selects += 1;
        let first_source = self.query.sources.len();
        select.from.iter().for_each(|table| self.joined_tables(table, block, role));
        if let Some(filter) = &select.selection {
            let may_fail_alone = matches!(role, Role::Outer | Role::Anti);
            self.add_conditions(filter, block, if may_fail_alone { first_source } else { 0 });
        }
        let mut outputs = Outputs::default();
        for item in select.projection.iter().filter(|_| reads_outputs) {
            let qualifier = match item {
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                    self.last_name(name)
                }
                _ => None,
            };
            if let Some(expr) = item_expr(item) {
                self.visit(expr, block);
                let alias = if let SelectItem::ExprWithAlias { alias, .. } = item { Some(alias) } else { None };
                let name = alias.or(column_name(expr).and_then(<[Ident]>::last)).map(|name| self.name(name));
                outputs.named.push((name.unwrap_or_default(), self.column(expr)));
                continue;
            }
            let is_meant =
                |binding: &&Binding| qualifier.as_ref().is_none_or(|name| binding.alias.eq_ignore_ascii_case(name));
            for binding in self.levels.last().into_iter().flatten().filter(is_meant) {
                if let Target::Source(source) = binding.target {
                    self.query.sources[source].needs_whole_row = true;
                }
                outputs.starred.push(binding.clone());
            }
        }
        outputs
    }

    /// ORDER BY and GROUP BY may name an item of the select list, by its name or its position.
    fn key_column(&mut self, key: &Expr, outputs: &Outputs, block: BlockId) -> Option<Column> {
        let output = match key {
            Expr::Identifier(name) => outputs.named.iter().find(|(output, _)| output.eq_ignore_ascii_case(&name.value)),
            Expr::Value(_) => outputs.named.get((self.count(key)? as usize).checked_sub(1)?),
            _ => None,
        };
        match output {
            Some((_, column)) => column.clone(),
            None => {
                let unplaced = self.visit(key, block);
                self.query.unplaced_columns.extend(unplaced);
                self.column(key)
            }
        }
    }

    fn order(&mut self, keys: &[OrderByExpr], outputs: &Outputs, block: BlockId) -> Order {
        let mut source = None;
        let mut columns = Vec::new();
        for key in keys {
            let descends = key.options.sort == Some(OrderBySort::Desc);
            // PostgreSQL's indexes have NULL last when they ascend.
            let has_usual_nulls = key.options.nulls_first.is_none_or(|is_first| is_first == descends);
            match self.key_column(&key.expr, outputs, block) {
                Some(column) if has_usual_nulls && *source.get_or_insert(column.source) == column.source => {
                    columns.push((column.name, descends))
                }
                _ => return Order::Other,
            }
        }
        source.map_or(Order::None, |source| Order::Columns(source, columns))
    }

    fn grouping(&mut self, select: &Select, outputs: &Outputs, block: BlockId) -> Option<Grouping> {
        let groups = if let GroupByExpr::Expressions(groups, _) = &select.group_by { &groups[..] } else { &[] };
        let exprs = select.projection.iter().filter_map(item_expr).chain(&select.having);
        let aggregates: Vec<_> = exprs.flat_map(|expr| Contents::of(expr).aggregates).collect();
        if groups.is_empty() && aggregates.is_empty() && !is_distinct(select) {
            return None;
        }
        select.having.iter().for_each(|having| _ = self.visit(having, block));
        let columns = match groups {
            _ if aggregates.iter().any(|(name, _)| name == WINDOW) => None,
            [] if aggregates.is_empty() && !outputs.starred.is_empty() => None,
            [] if aggregates.is_empty() => outputs.named.iter().map(|(_, column)| column.clone()).collect(),
            _ => groups.iter().map(|group| self.key_column(group, outputs, block)).collect(),
        };
        let end_of = |(name, argument): &(String, Option<Expr>)| {
            self.column(argument.as_ref().filter(|_| name == "min" || name == "max")?)
        };
        let ends: Option<Vec<Column>> = aggregates.iter().map(end_of).collect();
        let ends = ends.filter(|ends| ends.windows(2).all(|pair| pair[0] == pair[1]));
        Some(Grouping { columns, needs_only_ends: ends.is_some(), extreme: ends.and_then(|mut ends| ends.pop()) })
    }

    fn joined_tables(&mut self, tables: &TableWithJoins, block: BlockId, role: Role) {
        let first_source = self.query.sources.len();
        self.table(&tables.relation, block, role);
        for join in &tables.joins {
            let joined_source = self.query.sources.len();
            let (constraint, joined_role) = match &join.join_operator {
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) | JoinOperator::FullOuter(on) => (on, Role::Outer),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => {
                    self.query.sources[first_source..].iter_mut().for_each(|source| source.role = Role::Outer);
                    (on, role)
                }
                JoinOperator::Join(on)
                | JoinOperator::Inner(on)
                | JoinOperator::CrossJoin(on)
                | JoinOperator::StraightJoin(on) => (on, role),
                _ => (&JoinConstraint::None, role),
            };
            self.table(&join.relation, block, joined_role);
            match constraint {
                JoinConstraint::On(on) if joined_role == Role::Inner => self.add_conditions(on, block, 0),
                JoinConstraint::On(on) => self.add_conditions(on, block, joined_source.max(1)),
                JoinConstraint::Using(names) => names.iter().for_each(|name| self.join_using(name, block)),
                _ => {}
            }
        }
    }

    fn join_using(&mut self, name: &ObjectName, block: BlockId) {
        let Some([earlier @ .., joined]) = self.levels.last().map(Vec::as_slice) else { return };
        let name = self.last_name(name).unwrap_or_default();
        let find = |bindings: &[Binding]| match self.resolver().find(&[bindings.to_vec()], None, &name) {
            Found::Column(column) => Some(Operand { column, wrap: None }),
            _ => None,
        };
        let left = find(earlier).or_else(|| find(&earlier[earlier.len().saturating_sub(1)..]));
        if let (Some(left), Some(right)) = (left, find(std::slice::from_ref(joined))) {
            self.add_link([left, right], block);
        }
    }

    fn table_path(&self, name: &ObjectName) -> TablePath {
        let mut parts = name.0.iter().rev().filter_map(|part| part.as_ident()).map(|part| self.name(part));
        let name = parts.next().unwrap_or_default();
        let database = self.session.database.map(str::to_owned);
        match self.session.engine {
            Engine::MySql => TablePath { database: parts.next().or(database), schema: None, name },
            Engine::Postgres => TablePath { database, schema: parts.next(), name },
        }
    }

    pub fn add_source(&mut self, relation: Relation, alias: &str, role: Role, block: BlockId) -> SourceId {
        let id = self.query.sources.len();
        self.query.sources.push(Source {
            relation,
            alias: alias.to_owned(),
            role,
            filters: Vec::new(),
            columns: Vec::new(),
            needs_whole_row: false,
            is_hinted: false,
        });
        self.query.blocks[block].sources.push(id);
        id
    }

    fn table(&mut self, factor: &TableFactor, block: BlockId, role: Role) {
        if self.is_past_limit() {
            return;
        }
        let (alias, target) = match factor {
            TableFactor::NestedJoin { table_with_joins, .. } => {
                return self.joined_tables(table_with_joins, block, role);
            }
            TableFactor::Table { name, alias, args: None, index_directives, .. } => {
                let path = self.table_path(name);
                let alias = alias.as_ref().map_or(path.name.clone(), |alias| self.name(&alias.name));
                let is_common = |table: &Rc<ast::Cte>| name.0.len() == 1 && self.name(&table.alias.name) == path.name;
                let target = match self.common_tables.iter().rposition(is_common) {
                    Some(position) => self.common_table(position, block, role),
                    None if path.name.eq_ignore_ascii_case("dual") => return,
                    None => {
                        let source = self.add_source(Relation::Table(path), &alias, role, block);
                        self.query.sources[source].is_hinted = index_directives.iter().any(|directive| {
                            matches!(directive, TableIndexDirective::MySql(hint) if hint.hint_type != TableIndexHintType::Ignore)
                        });
                        Target::Source(source)
                    }
                };
                (alias, target)
            }
            TableFactor::Derived { lateral: false, subquery, alias, .. } => {
                (self.alias(alias.as_ref()), self.derived_table(subquery, alias.as_ref(), block, role))
            }
            TableFactor::Derived { subquery, alias, .. } => {
                self.subquery(subquery, block);
                (self.alias(alias.as_ref()), Target::Merged(Outputs::default()))
            }
            TableFactor::Table { alias, .. }
            | TableFactor::Function { alias, .. }
            | TableFactor::UNNEST { alias, .. }
            | TableFactor::JsonTable { alias, .. } => {
                (self.alias(alias.as_ref()), Target::Source(self.add_source(Relation::Unknown, "", role, block)))
            }
            _ => (String::new(), Target::Source(self.add_source(Relation::Unknown, "", role, block))),
        };
        self.levels
            .last_mut()
            .into_iter()
            .for_each(|level| level.push(Binding { alias: alias.clone(), target: target.clone() }));
    }

    fn alias(&self, alias: Option<&TableAlias>) -> String {
        alias.map(|alias| self.name(&alias.name)).unwrap_or_default()
    }

    /// Inside its own definition, the name of a recursive query stands for its working table.
    fn common_table(&mut self, position: usize, block: BlockId, role: Role) -> Target {
        let table = Rc::clone(&self.common_tables[position]);
        if table.from.is_some() {
            return Target::Source(self.add_source(Relation::Unknown, "", role, block));
        }
        let later = self.common_tables.split_off(position);
        if matches!(*table.query.body, SetExpr::SetOperation { .. }) {
            self.common_tables.push(Rc::new(ast::Cte { from: Some(table.alias.name.clone()), ..(*table).clone() }));
        }
        let target = self.derived_table(&table.query, Some(&table.alias), block, role);
        self.common_tables.truncate(position);
        self.common_tables.extend(later);
        target
    }

    fn derived_table(&mut self, query: &ast::Query, alias: Option<&TableAlias>, block: BlockId, role: Role) -> Target {
        // A subquery in FROM does not see the tables beside it.
        let beside = self.levels.last_mut().map(std::mem::take).unwrap_or_default();
        let names: Vec<String> =
            alias.iter().flat_map(|alias| &alias.columns).map(|column| self.name(&column.name)).collect();
        let rename = |outputs: &mut Outputs, names: &[String]| {
            outputs.named.iter_mut().zip(names).for_each(|((name, _), new)| name.clone_from(new))
        };
        let target = match mergeable(query).filter(|select| !is_distinct(select)) {
            Some(select) => {
                let mut outputs = self.merge(select, block, role, true);
                rename(&mut outputs, &names);
                Target::Merged(outputs)
            }
            None => {
                let mut branches = self.query_blocks(query);
                branches.iter_mut().take(1).for_each(|(_, outputs)| rename(outputs, &names));
                let first = branches.iter().take(1).flat_map(|(_, outputs)| &outputs.named);
                let names: Vec<String> = first.map(|(name, _)| name.clone()).collect();
                branches.iter_mut().for_each(|(_, outputs)| rename(outputs, &names));
                Target::Source(self.add_derived(branches, role, block))
            }
        };
        self.levels.last_mut().into_iter().for_each(|level| level.clone_from(&beside));
        target
    }

    pub fn add_derived(&mut self, branches: Vec<(BlockId, Outputs)>, role: Role, block: BlockId) -> SourceId {
        let blocks: Vec<BlockId> = branches.iter().map(|(block, _)| *block).collect();
        let lets_conditions_in = |block: &BlockId| {
            let block = &self.query.blocks[*block];
            block.limit.is_none() && block.grouping.as_ref().is_none_or(|grouping| grouping.columns.is_some())
        };
        let is_transparent = blocks.iter().all(lets_conditions_in);
        let relation = if blocks.is_empty() { Relation::Unknown } else { Relation::Derived(blocks) };
        let source = self.add_source(relation, "", role, block);
        self.transparent.extend(is_transparent.then_some(source));
        self.derived.extend(branches.into_iter().map(|(_, outputs)| (source, outputs)));
        source
    }
}
