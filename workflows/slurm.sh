#!/usr/bin/env bash
# An example that has NOT been run: the project's tests have no Slurm.
# Usage: slurm.sh OUTPUT.vcf.gz -t tumor.bam -n normal.bam -r ref.fa [more options of `varhone somatic plan`]
# Run it again after a failure: finished parts are kept.
set -euo pipefail
export OUTPUT=$1 PLAN=$1.plan.json
shift

parts=$(varhone somatic plan "$@" -o "$PLAN")
array=$(sbatch --parsable --array="1-$parts" --cpus-per-task=2 --mem=2G \
  --wrap='varhone somatic run-part "$PLAN" "$SLURM_ARRAY_TASK_ID"')
sbatch --dependency="afterany:${array%%;*}" --mem=1G --wrap='varhone somatic gather "$PLAN" -o "$OUTPUT"'
