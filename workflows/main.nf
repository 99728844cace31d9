// An example that has NOT been run: the project's tests have no Nextflow.
// nextflow run main.nf --tumor /data/t.bam --normal /data/n.bam --reference /data/ref.fa --parts 50
// The plan holds the inputs' paths, so give absolute ones on a file system that every task can read.

params.parts = 16

process PLAN {
    input:
    env 'TUMOR'
    env 'NORMAL'
    env 'REFERENCE'

    output:
    path 'plan.json'

    script:
    """
    varhone somatic plan -t "\$TUMOR" -n "\$NORMAL" -r "\$REFERENCE" --parts ${params.parts} -o plan.json
    """
}

process RUN_PART {
    memory { 1.GB * task.attempt }
    errorStrategy { task.exitStatus == 137 ? 'retry' : 'terminate' }

    input:
    path plan
    each part

    output:
    path "${part}.part"

    script:
    """
    varhone somatic run-part ${plan} ${part} --threads ${task.cpus} -o ${part}.part
    """
}

process GATHER {
    publishDir 'results', mode: 'copy'

    input:
    path plan
    path parts

    output:
    path 'calls.vcf.gz*'

    script:
    """
    varhone somatic gather ${plan} ${parts} -o calls.vcf.gz
    """
}

workflow {
    plan = PLAN(params.tumor, params.normal, params.reference)
    GATHER(plan, RUN_PART(plan, (1..(params.parts as int)).toList()).collect())
}
